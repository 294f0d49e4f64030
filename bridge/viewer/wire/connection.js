// The WebSocket to the bridge.
//
// Every question has one answer and changes nothing, so those that a lost connection leaves open
// are asked again on the next. Callers only notice a delay, and nothing is counted twice.

import { decodeReply, encodeRequest, toParameters } from "./messages.js";

/** @import { Action, Frame, Profile, Query, Reply } from "./messages.js" */
/** @typedef {"connecting" | "open" | "lost" | "denied"} Status */
/** @typedef {Omit<Reply, "profile"> & { profile: Profile }} Answer */
/** @typedef {{ ticket: string, file: string, socket: string, read_only?: boolean, formats: { name: string, extension: string }[] }} Hello */

const FIRST_RETRY = 250;
const LONGEST_RETRY = 3000;
const LONGEST_SILENCE = 20_000;

/** The bridge's own refusal of a question. */
export class Refusal extends Error {
  /** @param {{ code: string, message: string }} error */
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

export class Connection {
  /** @type {Status} */
  status = "connecting";
  /** @type {Hello} */
  hello = { ticket: "", file: "", socket: "", formats: [] };

  #token;
  #onStatus;
  /** @type {WebSocket | undefined} */
  #socket;
  /** @type {Map<string, { request: Uint8Array, settle: (answer: Answer) => void }>} */
  #open = new Map();
  #lastId = 0;
  #retry = FIRST_RETRY;
  #watchdog = 0;
  /** @type {Frame[]} */
  #frames = [];
  /** @type {number[][]} */
  #stacks = [];

  /**
   * @param {string} token
   * @param {() => void} onStatus
   */
  constructor(token, onStatus) {
    this.#token = token;
    this.#onStatus = onStatus;
    void this.#connect();
  }

  /**
   * @param {Action} action
   * @param {Query} query
   * @param {AbortSignal} [signal]
   * @returns {Promise<Answer>}
   */
  ask(action, query, signal) {
    const id = String(++this.#lastId);
    const request = encodeRequest(id, action, query);

    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const cancel = () => {
        this.#open.delete(id);
        this.#send(encodeRequest(id, "cancel", {}));
        reject(signal?.reason);
      };
      signal?.addEventListener("abort", cancel);
      this.#open.set(id, {
        request,
        settle(answer) {
          signal?.removeEventListener("abort", cancel);
          if (answer.error) reject(new Refusal(answer.error));
          else resolve(answer);
        },
      });
      this.#send(request);
    });
  }

  /**
   * @param {Query} query
   * @param {string} format
   */
  async download(query, format) {
    const response = await this.#fetch(`v1/profile?format=${format}&${toParameters(query)}`);
    if (!response.ok) throw new Error(await response.text());
    return response.blob();
  }

  /**
   * It changes something, so it is no question for the WebSocket.
   * @param {Query} query
   * @param {string} duration
   */
  async demand(query, duration) {
    const response = await this.#fetch(
      `v1/demand?duration=${duration}&${toParameters(query)}`,
      "POST",
    );
    if (!response.ok) throw new Error(await response.text());
  }

  /** @param {string} path */
  #fetch(path, method = "GET") {
    return fetch(path, { method, headers: { Authorization: `Bearer ${this.#token}` } });
  }

  /** A WebSocket can neither carry the token nor tell why it was refused, so HTTP goes first. */
  async #connect() {
    try {
      const response = /^[!-~]+$/.test(this.#token) ? await this.#fetch("v1/hello") : undefined;
      if (!response || response.status === 401) return this.#setStatus("denied");
      this.hello = await response.json();
    } catch {
      return this.#lose();
    }

    const url = new URL("v1/stream", location.href.replace(/^http/, "ws"));
    const socket = new WebSocket(url, ["flametap.v1", `ticket.${this.hello.ticket}`]);
    socket.binaryType = "arraybuffer";
    socket.onmessage = (event) => this.#receive(decodeReply(event.data));
    socket.onclose = () => this.#lose();
    socket.onopen = () => {
      this.#socket = socket;
      this.#retry = FIRST_RETRY;
      this.#forgetDictionary();
      for (const { request } of this.#open.values()) this.#send(request);
      this.#setStatus("open");
    };
  }

  #lose() {
    if (this.#socket) {
      this.#socket.onclose = this.#socket.onmessage = null;
      this.#socket.close();
    }
    this.#socket = undefined;
    this.#stopWatchdog();
    this.#setStatus("lost");
    setTimeout(() => this.#connect(), this.#retry);
    this.#retry = Math.min(2 * this.#retry, LONGEST_RETRY);
  }

  /** @param {Status} status */
  #setStatus(status) {
    this.status = status;
    this.#onStatus();
  }

  /** @param {Uint8Array} request */
  #send(request) {
    if (!this.#socket) return;
    this.#socket.send(request);
    // A tunnel that has died never closes. A file's bridge may just be at work on a large one.
    if (!this.hello.file) this.#watchdog ||= setTimeout(() => this.#lose(), LONGEST_SILENCE);
  }

  #stopWatchdog() {
    clearTimeout(this.#watchdog);
    this.#watchdog = 0;
  }

  /** Profiles that are still in use keep the old lists. */
  #forgetDictionary() {
    this.#frames = [];
    this.#stacks = [];
  }

  /** @param {Reply} reply */
  #receive(reply) {
    this.#stopWatchdog();
    if (reply.dictionary?.reset) this.#forgetDictionary();
    for (const frame of reply.dictionary?.frames ?? []) this.#frames.push(frame);
    for (const stack of reply.dictionary?.stacks ?? []) this.#stacks.push(stack);

    const stacks = reply.profile.stack.map((number) => this.#stacks[number]);
    const profile = { ...reply.profile, frames: this.#frames, stacks };
    this.#open.get(reply.id)?.settle({ ...reply, profile });
    this.#open.delete(reply.id);
  }
}
