// Never repeats itself: each cue runs new code on a new stack, in a transaction with new tags.
"use strict";

const readline = require("node:readline");
const { Worker } = require("node:worker_threads");
const flametap = require("../../../../sdk/node");

const CUES_PER_COLLECTION = 50;
const PATH_BITS = 20;

function left(path, bits, leaf) {
  return bits === 0 ? leaf() : (path & 1 ? right : left)(path >> 1, bits - 1, leaf);
}

function right(path, bits, leaf) {
  return bits === 0 ? leaf() : (path & 1 ? right : left)(path >> 1, bits - 1, leaf);
}

function source(number) {
  return `(function fresh${number}() {
    let state = 1;
    for (let step = 0; step < 100000; step++) state = Math.imul(state ^ (state >>> 7), 40503);
    return state;
  })`;
}

const cues = {
  async work(number) {
    const tags = { order: number, [`key${number}`]: "value" };
    const transaction = flametap.begin(`job ${number}`, { tags });
    await transaction.run(async () => {
      await new Promise(setImmediate);
      const leaf = new Function(`return ${source(number)}`)();
      flametap.span(`step ${number}`, () => left(number, PATH_BITS, leaf));
    });
    transaction.end({ status: number % 500, failed: number % 7 === 0 });
    if (number % CUES_PER_COLLECTION === 0) {
      globalThis.gc();
      await transaction.profile("pprof");
    }
  },
  thread: (number) =>
    new Promise((done) => new Worker(`${source(number)}()`, { eval: true }).on("exit", done)),
};

async function main() {
  flametap.start({ sampler: "perf" });
  console.log("ready");
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [cue, number] = line.split(" ");
    await cues[cue](Number(number));
    console.log(0);
  }
}

main();
