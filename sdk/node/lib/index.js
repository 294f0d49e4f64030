// The package's functions. index.d.ts describes them.
"use strict";

const { Client } = require("./client");
const context = require("./context");
const { wrapServer } = require("./http");
const { settle } = require("./settings");
const { DEFAULT_TIMEOUT_MS, Span } = require("./span");

/** @typedef {typeof import("..")} Api */

// How long a block waits for a connection that is on its way, before it runs without.
const BLOCK_DELAY_MS = 1000;

/** @type {Client | undefined} */
let client;
let following = false;

/** @param {import("..").StartOptions} [options] */
function started(options) {
  return client ?? context.detached(() => (client = new Client(settle(options ?? {}))));
}

/** @type {Api["start"]} */
function start(options) {
  started(options);
}

/** @type {Api["ready"]} */
function ready(timeout) {
  return started().ready(typeof timeout === "number" ? timeout : DEFAULT_TIMEOUT_MS);
}

/** @type {Api["begin"]} */
function begin(name, options) {
  if (!following) follow();
  return new Span(started(), null, name, options);
}

// Also off Linux, so that `current` gives the same on a developer's machine.
function follow() {
  const connected = started();
  following = true;
  context.follow((owner) => {
    if (connected.recorder !== null) Span.switchTo(connected.recorder, owner);
  });
}

/** @type {Api["current"]} */
function current() {
  return Span.innermostOpen(context.current());
}

/**
 * @param {string} name
 * @param {any} options
 * @param {any} [work]
 */
function transaction(name, options, work) {
  return work ? complete(begin(name, options), work) : complete(begin(name), options);
}

/**
 * @param {string} name
 * @param {any} options
 * @param {any} [work]
 */
function span(name, options, work) {
  const given = work && options;
  const nested = current()?.span(name, given);
  work ??= options;
  return nested ? complete(nested, work) : work(new Span(null, null, name, given));
}

/**
 * Runs `work` in a span, and ends that when the work is done.
 * @param {import("..").Span} owner
 * @param {(owner: import("..").Span) => any} work
 */
function complete(owner, work) {
  /** @param {unknown} value */
  const succeed = (value) => {
    owner.end();
    return value;
  };
  /** @param {unknown} error */
  const fail = (error) => {
    owner.end({ failed: true });
    throw error;
  };
  return owner.run(() => {
    try {
      const result = work(owner);
      if (typeof result?.then !== "function") return succeed(result);
      return Promise.resolve(result).then(succeed, fail);
    } catch (error) {
      return fail(error);
    }
  });
}

/** @type {Api["profile"]} */
async function profile(name, work, options) {
  const { format, ...rest } = options ?? {};
  await ready(BLOCK_DELAY_MS);
  // As a span, it takes no samples away from the transaction around it.
  const block = current()?.span(name) ?? begin(name, { sampled: true });
  const value = await /** @type {any} */ (complete(block, work));
  const file = await block.profile(format, rest);
  return { value, profile: file, problem: block.problem, notProfiled: block.notProfiled };
}

/** @type {Api["demand"]} */
function demand(kind, duration) {
  const request = { kind: String(kind), duration: `${Math.round(Number(duration))}ms` };
  return context.detached(() => started().demand(request, DEFAULT_TIMEOUT_MS));
}

/** @type {Api["profilerId"]} */
function profilerId() {
  return client?.bridge?.profilerId || null;
}

/** @type {Api["wrap"]} */
function wrap(server, options) {
  started();
  wrapServer(begin, server, options);
  return server;
}

// Node finds the names for `import` only in a plain list such as this.
module.exports = {
  begin,
  current,
  demand,
  profile,
  profilerId,
  ready,
  span,
  start,
  transaction,
  wrap,
};
