// A transaction, or a span nested in one.
"use strict";

const { randomFillSync } = require("node:crypto");
const { text, texts, wellFormed } = require("./basics");
const context = require("./context");

/** @typedef {import("./client").Client} Client */
/** @typedef {import("./recorder").Recorder} Recorder */
/** @typedef {import("..").Span} PublicSpan */

const DEFAULT_TIMEOUT_MS = 10000;
const TRACE_ID = /^(?!0+$)[0-9a-f]{32}$/i;
const SPAN_ID = /^(?!0+$)[0-9a-f]{16}$/i;

const entropy = Buffer.alloc(8 * 512);
let entropyUsed = entropy.length;

/** @implements {PublicSpan} */
class Span {
  #client;
  /** @type {Recorder | null} The span exists only on the connection that it began on. */
  #recorder;
  #parent;
  /** @type {Span} */
  #root;
  #key = 0;
  #open = true;
  #name;
  #spanId;
  /** @type {string | null} */
  #traceId;
  /** @type {string | null} */
  #problem = null;
  #notProfiled = false;

  /**
   * @param {Client | null} client Null for a span that is not recorded.
   * @param {Span | null} parent
   * @param {string} name
   * @param {import("..").TransactionOptions | undefined} options
   */
  constructor(client, parent, name, options) {
    this.#client = client;
    this.#recorder = parent ? parent.#recorder : (client?.recorder ?? null);
    this.#parent = parent;
    this.#root = parent ? parent.#root : this;
    this.#name = text(name);
    this.#traceId = parent ? parent.#traceId : validId(options?.traceId, TRACE_ID);
    this.#spanId = validId(options?.spanId, SPAN_ID) ?? randomId();

    const recorder = this.#live();
    if (!recorder) return;
    const sampled = Boolean(options?.sampled);
    const parentKey = parent ? parent.#key : 0;
    this.#key = recorder.begin(parentKey, this.#name, this.#traceId, this.#spanId, sampled);
    const tags = options?.tags;
    if (!tags) return;
    for (const key of Object.keys(tags)) {
      if (tags[key] !== undefined) recorder.tag(this.#key, key, text(tags[key]));
    }
  }

  /**
   * Work that outlives a span goes to the nearest one around it that is still open. A
   * transaction's end is that of all its spans.
   * @param {Span | null} span
   */
  static innermostOpen(span) {
    if (span === null || !span.#root.#open) return null;
    while (span !== null && !span.#open) span = span.#parent;
    return span;
  }

  /**
   * Tells the bridge that this thread now works for `owner`.
   * @param {Recorder} recorder
   * @param {Span | null} owner
   */
  static switchTo(recorder, owner) {
    const span = Span.innermostOpen(owner);
    recorder.switchTo(span !== null && span.#recorder === recorder ? span.#key : 0);
  }

  get name() {
    return this.#name;
  }

  get spanId() {
    return this.#spanId;
  }

  get traceId() {
    return this.#traceId;
  }

  /** @returns {Span} */
  get transaction() {
    return this.#root;
  }

  get problem() {
    return this.#problem;
  }

  get notProfiled() {
    return this.#notProfiled;
  }

  /** @type {PublicSpan["run"]} */
  run(work, ...args) {
    return context.run(this, work, undefined, args);
  }

  /** @type {PublicSpan["bind"]} */
  bind(work) {
    const span = this;
    return function (...args) {
      return context.run(span, work, this, args);
    };
  }

  /**
   * @param {string} name
   * @param {import("..").SpanOptions} [options]
   */
  span(name, options) {
    return new Span(this.#client, Span.innermostOpen(this) ?? this, name, options);
  }

  /** @type {PublicSpan["setName"]} */
  setName(name) {
    if (!this.#open) return;
    this.#name = text(name);
    this.#live()?.rename(this.#key, this.#name);
  }

  /** @type {PublicSpan["setTag"]} */
  setTag(key, value) {
    const { transaction } = this;
    transaction.#live()?.tag(transaction.#key, text(key), text(value));
  }

  /** @type {PublicSpan["end"]} */
  end(outcome) {
    const failed = Boolean(outcome?.failed);
    this.#live()?.end(this.#key, text(outcome?.status ?? (failed ? "error" : "ok")), failed);
    this.#open = false;
  }

  /** @type {PublicSpan["profile"]} */
  async profile(format, options) {
    const client = this.#client;
    const recorder = this.#recorder;
    if (!client || !recorder || this.#key === 0) {
      const connected = !client || (recorder && recorder === client.recorder);
      const why = connected ? "it is in no open transaction" : client.problem;
      this.#problem = `the span was not recorded: ${why}`;
      return null;
    }
    const { timeout, kind, ...parameters } = options ?? {};
    const request = {
      query: texts({ span_id: this.#spanId, kind }),
      format: wellFormed(format ?? "folded"),
      options: texts(parameters),
    };
    const ms = typeof timeout === "number" ? timeout : DEFAULT_TIMEOUT_MS;
    const answer = await context.detached(() => client.export(recorder, request, ms));
    this.#problem = answer.problem;
    this.#notProfiled = answer.notProfiled === true;
    return answer.profile;
  }

  /** The recorder, while this span is open and its connection too. */
  #live() {
    const open = this.#open && this.#root.#open;
    return open && this.#recorder === this.#client?.recorder ? this.#recorder : null;
  }
}

/**
 * @param {unknown} id
 * @param {RegExp} pattern
 */
function validId(id, pattern) {
  return typeof id === "string" && pattern.test(id) ? id.toLowerCase() : null;
}

function randomId() {
  if (entropyUsed === entropy.length) {
    randomFillSync(entropy);
    entropyUsed = 0;
  }
  return entropy.toString("hex", entropyUsed, (entropyUsed += 8));
}

module.exports = { DEFAULT_TIMEOUT_MS, Span };
