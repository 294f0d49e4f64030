// A server that makes one slow request to itself, and prints that request's hottest functions.
"use strict";

const http = require("node:http");
const { setTimeout: sleep } = require("node:timers/promises");
const flametap = require("flametap");

/** @param {number} limit */
function countPrimes(limit) {
  let count = 0;
  for (let candidate = 2; candidate < limit; candidate++) {
    let divisor = 2;
    while (divisor * divisor <= candidate && candidate % divisor !== 0) divisor++;
    if (divisor * divisor > candidate) count++;
  }
  return count;
}

const server = http.createServer(async (_request, response) => {
  flametap.current()?.setTag("tenant", "a");
  await flametap.span("SELECT limits", () => sleep(50));
  response.end(`${countPrimes(1500000)}\n`);
});

flametap.start({ service: "primes" });
flametap.wrap(server, {
  async onEnd(transaction) {
    const profile = await transaction.profile("top");
    console.log(`${transaction.name}\n${profile ?? transaction.problem}`);
    server.close();
  },
});

server.listen(0, "127.0.0.1", async () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  await flametap.ready();
  http.get(`http://127.0.0.1:${port}/primes/7`, { agent: false }, (response) => response.resume());
});
