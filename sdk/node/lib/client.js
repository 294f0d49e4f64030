// Keeps one thread connected to a bridge, and runs V8's sampler where the bridge needs it.
"use strict";

const { existsSync, readlinkSync } = require("node:fs");
const { isMainThread } = require("node:worker_threads");
const { version } = require("../package.json");
const { debug, later, now, reason, text, within } = require("./basics");
const { Connection } = require("./connection");
const { detached } = require("./context");
const { findHelper } = require("./helper");
const { Recorder } = require("./recorder");
const { Sampler } = require("./sampler");
const { Samples } = require("./samples");
const { objectionToV8Sampler } = require("./settings");

/** @typedef {import("..").Bridge} Bridge */
/** @typedef {import("..").Profile} Profile */
/** @typedef {{ profile: Profile | null, problem: string | null, notProfiled?: boolean }} Answer */

const SHARED_SOCKET = "/run/flametap/socket";
const FIRST_DELAY_MS = 100;
const LONGEST_DELAY_MS = 5000;
const STABLE_NS = 10e9;
// Starting V8's sampler is costly, so it outlasts a bridge that may come back.
const LINGER_NS = 60e9;
// Samples cannot be sent while the event loop is blocked, and answers wait for them this long.
const PUSHES = { pushes: ["cpu", "wall"], sampler: "v8", push_delay: "5s" };
const RESTING = { push_delay: "150ms" };

class Client {
  #settings;
  #thread = threadId();
  #delay = FIRST_DELAY_MS;
  #welcomedAt = Infinity;
  #lingerUntil = 0;
  /** @type {Sampler | null} */
  #sampler = null;
  #wantsV8;
  #v8Problem = "";
  #resting = false;
  /** @type {Set<(bridge: Bridge | null) => void>} */
  #waiting = new Set();

  /** @type {Recorder | null} It is there while a connection is open or on its way. */
  recorder = null;
  /** @type {Bridge | null} */
  bridge = null;
  /** Why there is no recorder. */
  problem = "Flametap needs Linux, and /proc for a worker thread";

  /** @param {import("./settings").Settings} settings */
  constructor(settings) {
    this.#settings = settings;
    this.#wantsV8 = settings.v8First;
    if (this.#thread === 0) return;
    // Before the connection is certain, so that the program's first work is sampled.
    this.#startSampler();
    this.#connect();
    process.on("exit", () => {
      this.#stopSampler();
      this.recorder?.flush();
      this.recorder?.connection.sendQueued();
    });
  }

  /**
   * @param {number} timeout
   * @returns {Promise<Bridge | null>}
   */
  async ready(timeout) {
    if (this.bridge || !this.recorder) return this.bridge;
    return within(timeout, /** @type {Bridge | null} */ (null), (settle) => {
      this.#waiting.add(settle);
      return () => this.#waiting.delete(settle);
    });
  }

  /**
   * @param {Recorder} recorder The one that the span began on.
   * @param {object} request
   * @param {number} timeout
   * @returns {Promise<Answer>}
   */
  export(recorder, request, timeout) {
    /** @type {Answer} */
    const expired = { profile: null, problem: `the bridge gave no answer in ${timeout} ms` };
    return within(timeout, expired, (settle) => {
      /** @type {(() => void) | null} */
      let abandon = () => {};
      const ask = () => {
        if (!abandon) return;
        recorder.flush();
        abandon = recorder.connection.ask({ export: request }, (reply) => settle(answer(reply)));
      };
      if (this.#sampler && recorder === this.recorder) this.#sampler.collect(ask);
      else ask();
      return () => {
        abandon?.();
        abandon = null;
      };
    });
  }

  /**
   * @param {{ kind: string, duration: string }} demand
   * @param {number} timeout
   * @returns {Promise<string | null>} Why not.
   */
  async demand(demand, timeout) {
    await this.ready(timeout);
    const { recorder } = this;
    if (!recorder) return this.problem;
    const expired = `the bridge gave no answer in ${timeout} ms`;
    return within(timeout, /** @type {string | null} */ (expired), (settle) =>
      recorder.connection.ask({ demand }, ({ targets, error }) => {
        if (!targets?.[0]) return settle(text(error?.message) || "the reply names no target");
        // The news of the window may come later, and the caller's work begins now.
        if (this.#wantsV8 && recorder === this.recorder) this.#follow(recorder, targets[0].window);
        settle(null);
      }),
    );
  }

  #connect() {
    const { socket } = this.#settings;
    const connection = new Connection((problem) => this.#lose(problem));
    const useHelper = () =>
      findHelper(this.#settings).then(
        (address) => connection.open(address),
        (error) => connection.close(reason(error)),
      );
    this.recorder = new Recorder(connection, this.#thread);
    this.#resting = false;
    this.#greet(this.recorder);
    if (connection.problem !== null) return;
    if (socket) connection.open(socket);
    else if (mayExist(SHARED_SOCKET)) connection.open(SHARED_SOCKET, useHelper);
    else useHelper();
  }

  #hello() {
    const { service, labels } = this.#settings;
    const pushes = this.#wantsV8 && { ...PUSHES, ...(this.#resting && RESTING) };
    return { hello: { sdk: `node/${version}`, service, labels, ...pushes } };
  }

  /** @param {Recorder} recorder */
  #greet(recorder) {
    const { v8Allowed } = this.#settings;
    const pushes = this.#wantsV8;
    recorder.connection.ask(this.#hello(), ({ welcome, error }) => {
      if (!welcome) return recorder.connection.close(text(error?.message) || "no welcome");
      // It is already `v8` where another thread of this process pushes.
      if (v8Allowed && !this.#v8Problem && ["none", "v8"].includes(welcome.sampler)) {
        this.#wantsV8 = true;
      }
      if (this.#wantsV8 && !pushes) {
        if (!isRest(welcome.window)) this.#startSampler();
        if (this.#wantsV8) return this.#greet(recorder);
      }
      if (this.#wantsV8) {
        this.#follow(recorder, welcome.window);
        recorder.connection.ask({ watch_windows: {} }, ({ window }) => {
          if (recorder === this.recorder) this.#follow(recorder, window);
        });
      }

      recorder.onDemand = welcome.on_demand === true;
      this.#welcomedAt = now();
      this.#announce({
        sampler: text(welcome.sampler),
        hint: [text(welcome.hint), this.#v8Problem].filter(Boolean).join("; "),
        profilerId: text(welcome.profiler_id),
      });
      debug("connected: %j", this.bridge);
    });
  }

  /**
   * Samples in the bridge's windows, and rests between them.
   * @param {Recorder} recorder
   * @param {unknown} window
   */
  #follow(recorder, window) {
    const changed = this.#resting !== isRest(window);
    this.#resting = isRest(window);
    if (this.#resting) this.#stopSampler();
    // While no sample can come, answers need not wait for any.
    if (changed) recorder.connection.ask(this.#hello(), () => {});
    if (!this.#resting) this.#startSampler();
  }

  /** @param {string} problem */
  #lose(problem) {
    debug("%s", problem);
    if (this.bridge) this.#lingerUntil = now() + LINGER_NS;
    if (now() - this.#welcomedAt >= STABLE_NS) this.#delay = FIRST_DELAY_MS;
    this.#welcomedAt = Infinity;
    this.recorder = null;
    this.problem = problem;
    this.#announce(null);
    if (now() > this.#lingerUntil) this.#stopSampler();
    detached(() => later(this.#delay, () => this.#connect()));
    this.#delay = Math.min(2 * this.#delay, LONGEST_DELAY_MS);
  }

  /** @param {Bridge | null} bridge */
  #announce(bridge) {
    this.bridge = bridge;
    for (const settle of this.#waiting) settle(bridge);
    this.#waiting.clear();
  }

  #startSampler() {
    if (!this.#wantsV8 || this.#sampler) return;
    const interval = this.#settings.v8Interval;
    try {
      const objection = objectionToV8Sampler();
      if (objection) throw new Error(objection);
      const samples = new Samples(this.#thread, interval);
      this.#sampler = new Sampler(interval, (profile, until) => {
        const { recorder } = this;
        if (recorder) samples.encode(profile, until, (batch) => recorder.push(batch));
      });
    } catch (error) {
      this.#wantsV8 = false;
      this.#v8Problem = `V8's sampler is off: ${reason(error)}`;
    }
  }

  #stopSampler() {
    const sampler = this.#sampler;
    this.#sampler = null;
    sampler?.stop();
  }
}

/**
 * @param {import("./connection").Reply} reply
 * @returns {Answer}
 */
function answer({ file, error }) {
  if (typeof file?.data !== "string") {
    const problem = text(error?.message) || "the reply holds no profile";
    return { profile: null, problem, notProfiled: error?.code === "not_profiled" };
  }
  const profile = Object.assign(Buffer.from(file.data, "base64"), {
    contentType: text(file.content_type),
    notes: Array.isArray(file.notes) ? file.notes.map(text) : [],
  });
  return { profile, problem: null };
}

/** @param {any} window A bridge that tells none has no schedule. */
function isRest(window) {
  return Array.isArray(window?.kinds) && !window.kinds.includes("cpu");
}

/** @param {string} path */
function mayExist(path) {
  try {
    return existsSync(path);
  } catch {
    // Node's permission model forbids looking.
    return true;
  }
}

/** The kernel's id of this thread, or 0 where there is none to be had. */
function threadId() {
  if (process.platform !== "linux") return 0;
  if (isMainThread) return process.pid;
  try {
    return Number(readlinkSync("/proc/thread-self").split("/").pop());
  } catch {
    return 0;
  }
}

module.exports = { Client };
