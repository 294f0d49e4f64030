// Weighs the samples of V8's profiles, and encodes them as marks.
"use strict";

const { readFileSync } = require("node:fs");
const { Batch, Type } = require("./batch");

/** @typedef {import("node:inspector").Profiler.Profile} Profile */
/** @typedef {import("node:inspector").Profiler.ProfileNode} ProfileNode */
/** @typedef {{ node: ProfileNode, time: number, weight: number }} Sample */

const CPU = 0;
const WALL = 1;
const MANAGED = 0;
const NATIVE = 1;
const FRAME_TEXT = 1023;
// Each batch must spell its frames out again, so they are large.
const BATCH_BYTES = 256 * 1024;
// CPU time that no sample has accounted for waits for later ones, up to this many intervals.
const CREDIT_INTERVALS = 10;

class Samples {
  #batch;
  #interval;
  #lastTime = 0;
  #cpu = threadCpu();
  #credit = 0;

  /**
   * @param {number} thread
   * @param {number} interval In nanoseconds.
   */
  constructor(thread, interval) {
    this.#batch = new Batch(thread);
    this.#interval = interval;
  }

  /**
   * @param {Profile} profile The next of this thread's.
   * @param {number} until
   * @param {(batch: Batch) => void} send Empties the batch.
   */
  encode(profile, until, send) {
    const nodes = new Map(profile.nodes.map((node) => [node.id, node]));
    /** @type {Map<number, ProfileNode>} */
    const parents = new Map();
    for (const node of profile.nodes) for (const id of node.children ?? []) parents.set(id, node);
    const samples = this.#weigh(ticks(profile, nodes));
    const share = this.#cpuShare(samples.reduce((sum, { weight }) => sum + weight, 0));
    const batch = this.#batch;
    /** @type {Map<string, number>} */
    const numbers = new Map();

    for (const { node, time, weight } of samples) {
      const stack = [];
      for (let at = node, parent; (parent = parents.get(at.id)); at = parent) {
        const { scriptId, lineNumber, functionName } = at.callFrame;
        const frame = `${scriptId}:${lineNumber}:${functionName}`;
        let number = numbers.get(frame);
        if (number === undefined) {
          numbers.set(frame, (number = numbers.size));
          addFrame(batch, at.callFrame, time);
        }
        stack.push(number);
      }
      addSample(batch, WALL, time, weight, stack);
      addSample(batch, CPU, time, share * weight, stack);
      if (batch.size >= BATCH_BYTES) {
        send(batch);
        numbers.clear();
      }
    }
    batch.add(Type.PUSHED, 0, until, 0);
    send(batch);
  }

  /**
   * Keeps the ticks that are new and busy. One that came late also stands for those it replaced.
   * @param {{ node: ProfileNode, time: number }[]} all
   */
  #weigh(all) {
    /** @type {Sample[]} */
    const samples = [];
    for (const { node, time } of all) {
      if (time <= this.#lastTime) continue;
      const name = node.callFrame.functionName;
      // Node holds ticks back while it waits for events, so the gap before these may be idle.
      const gap = this.#lastTime === 0 || name === "(program)" ? 0 : time - this.#lastTime;
      if (name !== "(idle)") samples.push({ node, time, weight: Math.max(gap, this.#interval) });
      this.#lastTime = time;
    }
    return samples;
  }

  /**
   * V8 samples by the clock, also while the thread is blocked or has no CPU. This gives the part
   * of those samples' time that the kernel has charged the thread for.
   * @param {number} busy
   */
  #cpuShare(busy) {
    const cpu = threadCpu();
    const available = this.#credit + cpu - this.#cpu;
    this.#cpu = cpu;
    if (Number.isNaN(available)) return 1;
    const used = Math.min(busy, available);
    this.#credit = Math.min(available - used, CREDIT_INTERVALS * this.#interval);
    return used / busy;
  }
}

/**
 * A profile's samples in order of time, without those that V8 adds when a profile starts or a
 * function is deoptimized: they are in no node's `hitCount`.
 * @param {Profile} profile
 * @param {Map<number, ProfileNode>} nodes
 */
function ticks({ startTime, samples = [], timeDeltas = [] }, nodes) {
  const found = [];
  let microseconds = startTime;
  for (const [index, id] of samples.entries()) {
    const node = nodes.get(id);
    microseconds += timeDeltas[index];
    if (!node?.hitCount) continue;
    node.hitCount--;
    found.push({ node, time: 1000 * microseconds });
  }
  return found.sort((a, b) => a.time - b.time);
}

/**
 * Names it as the bridge names an entry of a perf map, so that both samplers' profiles merge.
 * @param {Batch} batch
 * @param {ProfileNode["callFrame"]} frame
 * @param {number} time
 */
function addFrame(batch, { functionName, url, lineNumber }, time) {
  const file = url.replace(/^file:\/\//, "");
  const line = file ? Math.max(0, lineNumber + 1) : 0;
  const place = file.slice(file.lastIndexOf("/") + 1) + (line ? `:${line}` : "");
  batch.add(Type.FRAME, file || lineNumber >= 0 ? MANAGED : NATIVE, time, line);
  batch.field((functionName || "anonymous") + (file ? ` (${place})` : ""), FRAME_TEXT);
  batch.text(file, FRAME_TEXT);
}

/**
 * @param {Batch} batch
 * @param {number} kind
 * @param {number} time
 * @param {number} weight
 * @param {number[]} stack
 */
function addSample(batch, kind, time, weight, stack) {
  if (weight < 1) return;
  batch.add(Type.SAMPLE, kind, time, weight);
  for (const frame of stack) batch.uint16(frame);
}

/** In nanoseconds, or NaN where the kernel does not count it. */
function threadCpu() {
  try {
    return parseInt(readFileSync("/proc/thread-self/schedstat", "latin1")) || NaN;
  } catch {
    return NaN;
  }
}

module.exports = { Samples };
