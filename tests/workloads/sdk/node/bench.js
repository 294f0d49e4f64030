// bench.js WHAT: measures one thing for tests/bench/row_sdk_node.py, and prints it as JSON.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");
const inspector = require("node:inspector");
const { setTimeout: sleep } = require("node:timers/promises");
const flametap = require("../../../../sdk/node");
const { Sampler } = require("../../../../sdk/node/lib/sampler");
const { Samples } = require("../../../../sdk/node/lib/samples");
const works = require("./works");

const ROUNDS = 40;
const BURST = 2000;
const TASKS = 64;
const AWAITS = 100;
const OBJECTS = 2e6;
const INTERVAL_NS = 1e7;
const IDLE_MS = 2000;

function median(values) {
  return values.sort((a, b) => a - b)[values.length >> 1];
}

// Microseconds for each of `count` things. The rests let the bridge keep up, so nothing is dropped.
async function each(count, work) {
  const times = [];
  for (let round = 0; round < ROUNDS; round++) {
    const start = performance.now();
    await work();
    times.push((1000 * (performance.now() - start)) / count);
    await sleep(40);
  }
  return median(times.slice(ROUNDS / 2));
}

// The tasks take turns, so every await is a switch.
function switching(runAsTask) {
  const task = async () => {
    for (let left = AWAITS; left > 0; left--) await null;
  };
  return each(TASKS * AWAITS, () =>
    Promise.all(Array.from({ length: TASKS }, () => runAsTask(task))),
  );
}

async function connect() {
  if (!(await flametap.ready())) throw new Error("no bridge");
}

function timed(work) {
  const start = performance.now();
  work();
  return performance.now() - start;
}

const measures = {
  async transactions() {
    await connect();
    const traceId = "4bf92f3577b34da6a3ce929d0e0e4736";
    const cost = await each(BURST, () => {
      for (let left = BURST; left > 0; left--) {
        flametap.begin("GET /orders/{id}", { traceId }).end({ status: 200 });
      }
    });
    return { cost, transactions: ROUNDS * BURST };
  },

  async switches() {
    await connect();
    const cost = await switching((task) => flametap.transaction("task", task));
    return { cost, transactions: ROUNDS * TASKS };
  },

  async storage() {
    const storage = new AsyncLocalStorage();
    return { cost: await switching((task) => storage.run({}, task)) };
  },

  // The milliseconds for which getting V8's samples stops the event loop, with a large heap.
  async pauses() {
    globalThis.kept = Array.from({ length: OBJECTS }, (_, id) => ({ id, name: `order ${id}` }));
    const session = new inspector.Session();
    session.connect();
    session.post("Profiler.enable");
    session.post("Profiler.start");
    const restart = timed(() => ["stop", "start"].map((verb) => session.post(`Profiler.${verb}`)));
    session.disconnect();

    const samples = new Samples(process.pid, INTERVAL_NS);
    const encode = (profile, until) => samples.encode(profile, until, (batch) => batch.take(until));
    let sampler;
    const first = timed(() => (sampler = new Sampler(INTERVAL_NS, encode)));

    let pause = 0;
    for (const name of ["profile", "profileEnd"]) {
      const original = inspector.console[name];
      inspector.console[name] = (title) => (pause += timed(() => original(title)));
    }
    const pauses = [];
    for (; pauses.length < 8; pause = 0) {
      works[pauses.length](250, () => performance.now());
      await Promise.all([new Promise((resolve) => sampler.collect(resolve)), sleep(30)]);
      pauses.push(pause);
    }
    return { cost: median(pauses), first, restart, heap: process.memoryUsage().heapUsed };
  },

  // What V8's sampler does to a process that has nothing to do, in percent.
  async idle() {
    flametap.start({ sampler: "v8" });
    await connect();
    const [loop, cpu] = [performance.eventLoopUtilization(), process.cpuUsage()];
    await sleep(IDLE_MS);
    const { user, system } = process.cpuUsage(cpu);
    const { utilization } = performance.eventLoopUtilization(loop);
    return { cost: (user + system) / 10 / IDLE_MS, utilization: 100 * utilization };
  },
};

measures[process.argv[2]]().then((result) =>
  console.log(JSON.stringify({ ...result, pid: process.pid })),
);
