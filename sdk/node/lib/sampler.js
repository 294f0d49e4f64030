// Runs V8's own sampler on this thread, and hands its profiles over a few times a second.
//
// V8 gives samples only when a profile ends. When the last one ends it forgets all code, and the
// next start walks the whole heap to find it again, which stops the event loop for long. So
// profiles overlap, and only those of `console.profile` can.
"use strict";

const { randomUUID } = require("node:crypto");
const { clearInterval, setInterval } = require("node:timers");
const { clearTimeout, later, now } = require("./basics");

/** @typedef {import("node:inspector").Profiler.Profile} Profile */

const PERIOD_MS = 250;

class Sampler {
  #inspector = require("node:inspector");
  #session = new this.#inspector.Session();
  #prefix = `flametap-${randomUUID()}-`;
  #started = 0;
  #ended = 0;
  /** @type {NodeJS.Timeout | undefined} */
  #timer;
  /** @type {Set<() => void>} */
  #waiting = new Set();
  #pulse;
  #intervalMs;
  #onProfile;

  /**
   * Throws if this Node has no inspector, or may not use it. No port is opened.
   * @param {number} intervalNs
   * @param {(profile: Profile, until: number) => void} onProfile Each profile repeats the end of
   *   the one before, and has all samples up to `until`.
   */
  constructor(intervalNs, onProfile) {
    this.#intervalMs = intervalNs / 1e6;
    this.#onProfile = onProfile;
    this.#session.connect();
    this.#session.post("Profiler.enable");
    this.#session.post("Profiler.setSamplingInterval", { interval: Math.round(intervalNs / 1e3) });
    this.#startProfile();
    this.#timer = later(PERIOD_MS, () => this.#rotate());
    // libuv counts a wait that a sample interrupts as busy time. Without short waits, an idle
    // service's event loop utilization would read 80%, and services shed load by that figure.
    this.#pulse = setInterval(() => {}, Math.max(1, this.#intervalMs / 2)).unref();
  }

  /**
   * Calls back when the samples up to now have been handed over.
   * @param {() => void} callback
   */
  collect(callback) {
    this.#waiting.add(callback);
    if (this.#started - this.#ended === 1) this.#rotate();
  }

  /** Hands the last samples over. */
  stop() {
    clearInterval(this.#pulse);
    clearTimeout(this.#timer);
    while (this.#ended < this.#started) this.#endProfile(now());
    this.#session.disconnect();
    for (const callback of this.#waiting) callback();
  }

  #rotate() {
    const until = now();
    const served = [...this.#waiting];
    clearTimeout(this.#timer);
    this.#startProfile();
    // V8 files a sample only when the next is due, and not under a profile that began after it.
    this.#timer = later(1.2 * this.#intervalMs + 2, () => {
      this.#endProfile(until);
      for (const callback of served) this.#waiting.delete(callback);
      if (this.#waiting.size > 0) this.#rotate();
      else this.#timer = later(PERIOD_MS, () => this.#rotate());
      for (const callback of served) callback();
    });
  }

  #startProfile() {
    this.#console.profile(this.#prefix + this.#started++);
  }

  /** @param {number} until */
  #endProfile(until) {
    const title = this.#prefix + this.#ended++;
    /** @type {Profile[]} */
    const profiles = [];
    this.#session.on("Profiler.consoleProfileFinished", ({ params }) => {
      if (params.title === title) profiles.push(params.profile);
    });
    this.#console.profileEnd(title);
    this.#session.removeAllListeners("Profiler.consoleProfileFinished");
    for (const profile of profiles) this.#onProfile(profile, until);
  }

  /** @returns {Console} */
  get #console() {
    return /** @type {any} */ (this.#inspector).console;
  }
}

module.exports = { Sampler };
