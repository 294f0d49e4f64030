// The clock, timers and text, in forms that the application cannot disturb or be hurt by.
"use strict";

const { setTimeout, clearTimeout } = require("node:timers");
const { debuglog } = require("node:util");

// Taken now, because a test framework may replace it with a fake.
const { hrtime } = process;

const LONGEST_TIMER_MS = 2 ** 31 - 1;

const debug = debuglog("flametap");

/** `CLOCK_MONOTONIC` in nanoseconds. A year after boot, a double is still exact to 4 of them. */
function now() {
  const time = hrtime();
  return time[0] * 1e9 + time[1];
}

/**
 * A timer that does not keep the process running.
 * @param {number} ms
 * @param {() => void} action
 */
function later(ms, action) {
  return setTimeout(action, ms).unref();
}

/**
 * Keeps the process running until `begin` has called back, or else for `ms`.
 * @template T
 * @param {number} ms
 * @param {T} fallback
 * @param {(settle: (value: T) => void) => (() => void)} begin Gives what abandons the work.
 * @returns {Promise<T>}
 */
function within(ms, fallback, begin) {
  return new Promise((resolve) => {
    const expire = () => {
      abandon();
      resolve(fallback);
    };
    const timer = setTimeout(expire, ms > 0 ? Math.min(ms, LONGEST_TIMER_MS) : 0);
    const abandon = begin((value) => {
      clearTimeout(timer);
      resolve(value);
    });
  });
}

/** @param {unknown} value */
function text(value) {
  if (typeof value === "string") return value;
  try {
    return String(value ?? "");
  } catch {
    return "";
  }
}

/**
 * An object's values as text, without those that are not given.
 * @param {object | undefined} values
 */
function texts(values) {
  const given = Object.entries(values ?? {}).filter(([, value]) => value !== undefined);
  return Object.fromEntries(given.map(([key, value]) => [wellFormed(key), wellFormed(value)]));
}

/**
 * Without halves of surrogate pairs, which the bridge refuses in JSON.
 * @param {unknown} value
 */
function wellFormed(value) {
  return Buffer.from(text(value)).toString();
}

/** @param {unknown} error */
function reason(error) {
  return error instanceof Error ? error.message : text(error);
}

module.exports = { clearTimeout, debug, later, now, reason, text, texts, wellFormed, within };
