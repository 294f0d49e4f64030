// What the options, the environment and Node's own flags ask for.
"use strict";

const { getEnvironmentData, setEnvironmentData } = require("node:worker_threads");
const { text, texts, wellFormed } = require("./basics");

const SHARED = "flametap.settings.1";
const DEFAULT_RATE = 100;
// An answer waits for one more of V8's samples, so they cannot be rarer.
const LEAST_V8_RATE = 10;
const GREATEST_V8_RATE = 10000;
/** @type {Record<string, number>} */
const SECONDS = { ms: 1e-3, s: 1, m: 60, h: 3600 };

/** @typedef {ReturnType<typeof read>} Settings */

/**
 * A worker takes the settings of the thread that made it, if that had any: a process has one name
 * and one sampler.
 * @param {import("..").StartOptions} options
 * @returns {Settings}
 */
function settle(options) {
  const settings =
    /** @type {Settings | undefined} */ (getEnvironmentData(SHARED)) ?? read(options);
  setEnvironmentData(SHARED, settings);
  return settings;
}

/** @param {import("..").StartOptions} options */
function read({ service, labels, socket, helper, sampler, rate }) {
  const { env } = process;
  const choice = sampler ?? env.FLAMETAP_NODE_SAMPLER;
  const given = Number(rate) > 0 ? Number(rate) : undefined;
  const v8Rate = given ?? parseRate(env.FLAMETAP_RATE ?? "");
  return {
    service: wellFormed(service) || undefined,
    labels: texts(labels),
    socket: text(socket ?? env.FLAMETAP_SOCKET),
    helper: text(helper ?? env.FLAMETAP_HELPER),
    rate: given,
    v8Interval: 1e9 / Math.min(Math.max(v8Rate, LEAST_V8_RATE), GREATEST_V8_RATE),
    v8Allowed: choice !== "perf",
    v8First: choice === "v8" || (choice !== "perf" && !namesItsCode()),
  };
}

/** @param {string} rate As in `99`, `99/s` or `1/60s`. */
function parseRate(rate) {
  const [, amount, unit] = /\/([\d.]*)(ms|s|m|h)/.exec(rate) ?? ["", "", "s"];
  return parseFloat(rate) / (Number(amount || 1) * SECONDS[unit]) || DEFAULT_RATE;
}

/** Whether the kernel's samples of this process can be given JavaScript's names. */
function namesItsCode() {
  return (
    hasFlag(/^--perf-(basic-prof(-only-functions)?|prof)$/) &&
    hasFlag(/^--interpreted-frames-native-stack$/)
  );
}

/**
 * Who else listens to V8's profiler. Every listener is sent our profiles too: a debugger lists
 * them, and Node's own listeners print them to standard error.
 */
function rivalOfV8Sampler() {
  if (process.env.NODE_V8_COVERAGE || hasFlag(/^--experimental-test-coverage$/)) return "coverage";
  if (hasFlag(/^--cpu-prof$/)) return "--cpu-prof";
  return require("node:inspector").url() ? "a debugger" : null;
}

/** Why V8's sampler must not run here, if it must not. */
function objectionToV8Sampler() {
  // With it, V8 takes a lock in its signal handler, which the interrupted thread may hold.
  if (hasFlag(/^--interpreted-frames-native-stack$/)) {
    return "it can hang Node under --interpreted-frames-native-stack; start without that flag";
  }
  const rival = rivalOfV8Sampler();
  return rival && `${rival} uses it`;
}

/** @param {RegExp} pattern */
function hasFlag(pattern) {
  const words = [...(process.env.NODE_OPTIONS ?? "").split(/[\s"]+/), ...process.execArgv];
  return words.some((word) => pattern.test(word.replaceAll("_", "-")));
}

module.exports = { objectionToV8Sampler, settle };
