// The functions work_0 to work_63, which compute for a given CPU time.
"use strict";

const { readFileSync } = require("node:fs");

// The kernel brings a running thread's account up to date when the process's usage is asked for.
function cpuMs() {
  process.cpuUsage();
  return parseInt(readFileSync("/proc/thread-self/schedstat", "latin1")) / 1e6;
}

const source = (number) => `return function work_${number}(ms, clock = cpuMs) {
  let state = 1;
  for (const end = clock() + ms; clock() < end; ) {
    for (let step = 0; step < 150000; step++) state = Math.imul(state ^ (state >>> 7), 40503);
  }
  return state;
}`;

module.exports = Array.from({ length: 64 }, (_, n) => new Function("cpuMs", source(n))(cpuMs));
