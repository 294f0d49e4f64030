// Follows the current span through promises, timers and callbacks.
//
// AsyncLocalStorage could carry the span, but does not say when another one takes over the thread.
// The hooks that do say so can carry it as well, at little further cost.
"use strict";

const { createHook, executionAsyncResource } = require("node:async_hooks");

/** @typedef {import("./span").Span | null} Owner */

const OWNER = Symbol("flametap.span");

/** @type {Owner} */
let owner = null;
let detaching = false;
/** @type {Owner[]} Those of the callbacks that the running one interrupted. */
const interrupted = [];
/** @type {(owner: Owner) => void} */
let onSwitch = () => {};

const hook = createHook({
  init(_id, _type, _trigger, resource) {
    /** @type {any} */ (resource)[OWNER] = detaching ? null : owner;
  },
  before() {
    interrupted.push(owner);
    enter(/** @type {any} */ (executionAsyncResource())[OWNER] ?? null);
  },
  after() {
    enter(interrupted.pop() ?? null);
  },
});

/** @param {Owner} next */
function enter(next) {
  owner = next;
  onSwitch(next);
}

/**
 * Turns the hooks on, which makes every promise of this thread dearer from now on.
 * @param {(owner: Owner) => void} listener Called whenever the thread turns to other work.
 */
function follow(listener) {
  onSwitch = listener;
  hook.enable();
}

function current() {
  return owner;
}

/**
 * @template {unknown[]} A
 * @template T
 * @param {Owner} span
 * @param {(...args: A) => T} work
 * @param {unknown} self
 * @param {A} args
 * @returns {T}
 */
function run(span, work, self, args) {
  const outer = owner;
  enter(span);
  try {
    return Reflect.apply(work, self, args);
  } finally {
    enter(outer);
  }
}

/**
 * Calls `work` so that the timers and sockets that it makes belong to no span.
 * @template T
 * @param {() => T} work
 */
function detached(work) {
  const before = detaching;
  detaching = true;
  try {
    return work();
  } finally {
    detaching = before;
  }
}

module.exports = { current, detached, follow, run };
