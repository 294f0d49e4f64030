// Turns what a thread does into marks on one connection, and sends them soon.
"use strict";

const { later, now } = require("./basics");
const { Batch, Type } = require("./batch");
const { detached } = require("./context");

const FLUSH_MS = 20;
const FLUSH_BYTES = 32 * 1024;
// Timers do not fire while the event loop is busy, so a new mark also sends those this old.
const OVERDUE_NS = 40e6;
// A shorter gap between two callbacks goes to the second, which saves one mark or both.
const GAP_NS = 5000;
const SAMPLED = 2;

class Recorder {
  #batch;
  #notice;
  #scheduled = false;
  #lastKey = 0;
  /** The span that the bridge believes this thread to run. */
  #running = 0;
  /** The thread has left that span, and the mark is held back in case the gap is short. */
  #leaving = false;
  #leftAt = 0;
  #lost = 0;
  #lostSince = 0;

  /** Whether the bridge must hear of a sampled transaction at once. */
  onDemand = false;

  /**
   * @param {import("./connection").Connection} connection
   * @param {number} thread
   */
  constructor(connection, thread) {
    this.connection = connection;
    this.#batch = new Batch(thread);
    this.#notice = new Batch(thread);
  }

  /**
   * Gives the new span's key.
   * @param {number} parent
   * @param {string} name
   * @param {string | null} traceId
   * @param {string} spanId
   * @param {boolean} sampled
   */
  begin(parent, name, traceId, spanId, sampled) {
    const key = ++this.#lastKey;
    const batch = this.#add(Type.BEGIN, sampled ? SAMPLED : 0, now(), key);
    batch.uint64(parent);
    batch.id(traceId, 16);
    batch.id(spanId, 8);
    batch.text(name);
    if (sampled && this.onDemand) this.flush();
    return key;
  }

  /**
   * @param {number} key
   * @param {string} status
   * @param {boolean} failed
   */
  end(key, status, failed) {
    this.#add(Type.END, failed ? 1 : 0, now(), key).text(status);
  }

  /**
   * @param {number} key
   * @param {string} name
   */
  rename(key, name) {
    this.#add(Type.NAME, 0, now(), key).text(name);
  }

  /**
   * @param {number} key
   * @param {string} name
   * @param {string} value
   */
  tag(key, name, value) {
    const batch = this.#add(Type.TAG, 0, now(), key);
    batch.field(name);
    batch.text(value);
  }

  /** @param {number} key The span that the thread now runs, or 0. */
  switchTo(key) {
    if (this.#leaving) {
      if (key !== 0 && now() - this.#leftAt < GAP_NS) {
        this.#leaving = false;
        if (key !== this.#running) this.#switch(key, this.#leftAt);
        return;
      }
      this.#leave();
    }
    if (key === this.#running) return;
    if (key !== 0) return this.#switch(key, now());
    this.#leaving = true;
    this.#leftAt = now();
    if (!this.#scheduled) this.#schedule();
  }

  /**
   * Sends the marks so far.
   * @param {number} until No later mark may be older than this.
   */
  flush(until = now()) {
    if (this.#leaving) this.#leave();
    if (this.#batch.count > 0 || this.#lost > 0) this.#send(this.#batch, until);
  }

  /**
   * Sends a batch of samples.
   * @param {Batch} batch
   */
  push(batch) {
    const until = now();
    this.flush(until);
    this.#send(batch, until);
  }

  /**
   * @param {number} type
   * @param {number} flags
   * @param {number} time
   * @param {number} key
   */
  #add(type, flags, time, key) {
    const batch = this.#batch;
    if (this.#leaving) this.#leave();
    if (batch.size >= FLUSH_BYTES || (batch.count > 0 && time - batch.since > OVERDUE_NS))
      this.flush(time);
    if (!this.#scheduled) this.#schedule();
    batch.add(type, flags, time, key);
    return batch;
  }

  #leave() {
    this.#leaving = false;
    this.#switch(0, this.#leftAt);
  }

  /**
   * @param {number} key
   * @param {number} time
   */
  #switch(key, time) {
    this.#add(Type.SWITCH, 0, time, key);
    this.#running = key;
  }

  #schedule() {
    this.#scheduled = true;
    detached(() =>
      later(FLUSH_MS, () => {
        this.#scheduled = false;
        this.flush();
      }),
    );
  }

  /**
   * @param {Batch} batch
   * @param {number} until
   */
  #send(batch, until) {
    const { connection } = this;
    const { count, since } = batch;
    const message = batch.take(until);
    if (detached(() => connection.send(this.#lost > 0 ? this.#confess(message, until) : message))) {
      this.#lost = 0;
      return;
    }
    if (this.#lost === 0) this.#lostSince = since;
    this.#lost += count;
    if (connection.problem === null && !this.#scheduled) this.#schedule();
  }

  /**
   * Puts `LOST` before a message, so that there is room for both or for neither.
   * @param {Buffer} message
   * @param {number} until
   */
  #confess(message, until) {
    this.#notice.add(Type.LOST, 0, this.#lostSince, this.#lost);
    return Buffer.concat([this.#notice.take(until), message]);
  }
}

module.exports = { Recorder };
