// Drives the Node SDK as tests/e2e/sdk_kit.py describes.
"use strict";

const { stat } = require("node:fs");
const readline = require("node:readline");
const flametap = require("../../../../sdk/node");
const works = require("./works");

const spans = [];

// Each calls back in another of the ways in which Node does.
const ways = [
  (next) => setTimeout(next, 1),
  (next) => setImmediate(next),
  (next) => stat(__filename, next),
  (next) => process.nextTick(next),
  (next) => Promise.resolve().then(next),
  (next) => queueMicrotask(next),
];

function pairs(words) {
  return Object.fromEntries(words.flatMap((word, at) => (at % 2 ? [[words[at - 1], word]] : [])));
}

function verdict({ profile, problem, notProfiled }) {
  if (profile) return `ok ${profile.toString("hex")}`;
  return `${notProfiled ? "rest" : "none"} ${encodeURIComponent(problem)}`;
}

// The even turns run in the callback itself, and the odd ones after an await.
async function takeTurns(number, ms, hogMs) {
  for (let turn = 0; turn < 5; turn++) {
    const work = () => {
      works[number](ms / 5);
      if (number === 0 && turn === 2) works[0](hogMs, () => performance.now());
    };
    const way = ways[(number + turn) % ways.length];
    if (turn % 2) await new Promise(way).then(work);
    else await new Promise((resolve) => way(() => resolve(work())));
  }
}

const commands = {
  begin(handle, name, traceId, spanId, sampled, ...tags) {
    const options = { traceId, spanId, sampled: sampled === "1", tags: pairs(tags) };
    spans[handle] = flametap.begin(name, options);
    return `ok ${spans[handle].spanId}`;
  },
  span(handle, parent, name, spanId) {
    spans[handle] = spans[parent].span(name, { spanId });
    return `ok ${spans[handle].spanId}`;
  },
  name: (handle, name) => spans[handle].setName(name),
  tag: (handle, key, value) => spans[handle].setTag(key, value),
  end: (handle, status, failed) => spans[handle].end({ status, failed: failed === "1" }),
  async profile(handle, format, ms, ...options) {
    const profile = await spans[handle].profile(format, { ...pairs(options), timeout: Number(ms) });
    const { problem, notProfiled } = spans[handle];
    return verdict({ profile, problem, notProfiled });
  },
  async demand(kind, ms) {
    const problem = await flametap.demand(kind, Number(ms));
    return problem === null ? "ok" : verdict({ problem });
  },
  id: () => (flametap.profilerId() ? `ok ${flametap.profilerId()}` : "none"),
  churn(count, text) {
    const options = { tags: { a: text, b: text, c: text } };
    for (let left = Number(count); left > 0; left--) flametap.begin(text, options).end();
  },
  async block(name, ms) {
    return verdict(await flametap.profile(name, () => works[0](Number(ms))));
  },
  async overlap(count, ms, hogMs) {
    const all = works.slice(0, Number(count)).map((_, n) => flametap.begin(`overlap ${n}`));
    await Promise.all(
      all.map(async (each, number) => {
        await each.run(takeTurns, number, Number(ms), Number(hogMs));
        each.end();
      }),
    );
    return `ok ${all.map((each) => each.spanId).join(" ")}`;
  },
};

async function main() {
  flametap.start({ service: "kit", labels: { zone: "a" } });
  console.log("ready");
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [command, ...words] = line
      .split(" ")
      .map((word) => (word === "-" ? undefined : decodeURIComponent(word)));
    console.log((await commands[command](...words)) ?? "ok");
  }
}

main();
