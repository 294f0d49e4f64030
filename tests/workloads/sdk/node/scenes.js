// scenes.js SCENE: a short program for tests/e2e/test_sdk_node_*.py, which prints a line of JSON.
"use strict";

const assert = require("node:assert/strict");
const cluster = require("node:cluster");
const { EventEmitter, once } = require("node:events");
const http = require("node:http");
const { setTimeout: sleep } = require("node:timers/promises");
const { Worker, isMainThread, parentPort, workerData } = require("node:worker_threads");
const flametap = require("../../../../sdk/node");
const works = require("./works");

const print = (value) => console.log(JSON.stringify(value));

async function profileOf(work, options) {
  const { profile, problem } = await flametap.profile("block", work, { rate: 1000, ...options });
  return profile?.toString() ?? assert.fail(problem);
}

async function profileWork(number) {
  assert.ok(await flametap.ready());
  return profileOf(() => works[number](100));
}

const scenes = {
  // What the application sees is the same with a bridge and without.
  async semantics() {
    const { begin, current, span, transaction } = flametap;
    const failure = new Error("declined");
    const fail = () => {
      throw failure;
    };
    assert.equal(
      transaction("returns", () => 7),
      7,
    );
    assert.throws(() => transaction("throws", fail), failure);
    await assert.rejects(
      transaction("rejects", { tags: { a: 1, b: undefined } }, () => sleep(1).then(fail)),
      failure,
    );
    await assert.rejects(flametap.profile("block", fail), failure);
    assert.equal(await span("alone", async (alone) => (await alone.profile()) ?? current()), null);

    await transaction("outer", async (outer) => {
      let outlived;
      await span("inner", async (inner) => {
        await { then: (resolve) => setImmediate(resolve) };
        assert.equal(current(), inner);
        outlived = sleep(5).then(current);
      });
      assert.equal(await outlived, outer);

      await flametap.profile("nested", (block) => assert.equal(block.transaction, outer));

      const emitter = new EventEmitter();
      const other = begin("other");
      emitter.on(
        "job",
        other.bind(() => assert.equal(current(), other)),
      );
      emitter.emit("job");
      const unended = other.span("unended");
      other.end();
      assert.equal(unended.run(current), null);
      assert.equal(await unended.span("late").profile(), null);

      setImmediate(fail);
      await once(process, "uncaughtException");
      assert.equal(current(), outer);
    });
    assert.equal(current(), null);

    transaction("forgotten", async () => fail());
    assert.equal((await once(process, "unhandledRejection"))[0], failure);

    const odd = begin(Object.create(null), { traceId: 7, tags: { s: Symbol("s"), n: null } });
    odd.setTag("half \ud83d", 10n);
    odd.end(null);
    const { value, profile, problem } = await flametap.profile("b", () => 8, { note: "\ud83d" });
    const { length, contentType, notes } = profile ?? {};
    print({ value, profile: problem ?? [length, contentType, notes.length] });
  },

  // It has nothing left to do but send.
  flood() {
    for (let left = 20000; left > 0; left--) flametap.begin("x".repeat(200)).end();
    print("done");
  },

  async hint() {
    print(await flametap.ready());
    await flametap.profile("block", () => {});
  },

  // It leaves the wrapping to the preload.
  serve() {
    const server = http.createServer((request, response) => {
      const owner = flametap.current();
      const [, verb, argument] = request.url.split(/[/?]/);
      if (verb === "hang") return;
      if (verb === "rename") owner.setName(argument);
      response.statusCode = verb === "status" ? Number(argument) : 200;
      let followed = true;
      request.on("data", () => (followed &&= flametap.current() === owner));
      request.on("end", () => response.end(String(followed && flametap.current() === owner)));
    });
    server.on("checkContinue", (...both) => server.emit("request", ...both));
    server.listen(0, "127.0.0.1", () => print(server.address().port));
  },

  async threads() {
    if (!isMainThread) return parentPort.postMessage(await profileWork(workerData.number));
    flametap.start();
    const spawn = (number) => new Worker(__filename, { workerData: { number }, argv: ["threads"] });
    const answers = [1, 2].map(async (number) => (await once(spawn(number), "message"))[0]);
    const profiles = await Promise.all([profileWork(0), ...answers]);
    const doomed = spawn(3);
    await once(doomed, "message");
    await doomed.terminate();
    print({ profiles: [...profiles, await profileWork(3)] });
  },

  async cluster() {
    if (cluster.isWorker) {
      return process.send(await profileWork(cluster.worker.id - 1), () =>
        cluster.worker.disconnect(),
      );
    }
    flametap.start();
    const answers = [0, 1].map(async () => (await once(cluster.fork(), "message"))[0]);
    print({ profiles: await Promise.all(answers) });
  },

  async waits() {
    assert.ok(await flametap.ready());
    function stall() {
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 500);
    }
    const job = flametap.begin("job");
    await job.run(async () => {
      await flametap.span("SELECT", () => sleep(100));
      stall();
    });
    job.end();
    const of = async (kind) => String(await job.profile("folded", { kind, rate: 1000 }));
    const [wall, cpu] = await Promise.all([of("wall"), of("cpu")]);
    await job.profile("no such format");
    print({ wall, cpu, problem: job.problem, bridge: await flametap.ready() });
  },
};

scenes[process.argv[2]]();
