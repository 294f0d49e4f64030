// One connection to a bridge: messages in both directions, with a limit on what waits to be sent.
"use strict";

const { writeSync } = require("node:fs");
const net = require("node:net");
const { later, reason } = require("./basics");

const QUEUE_LIMIT = 1024 * 1024;
const REQUEST_LIMIT = 64 * 1024;
const REPLY_LIMIT = 256 * 1024 * 1024;
// Node learns that a socket has connected when it can be written to, and keeps the process running
// until then. So the socket must not be filled before that.
const EARLY_BYTES = 4096;
const RETRY_MS = 5;
const SLOWEST_RETRY_MS = 200;

/** @typedef {{ data?: unknown, content_type?: unknown, notes?: unknown }} File */
/** @typedef {{ code?: unknown, message?: unknown }} Refusal */
/** @typedef {{ error?: Refusal, welcome?: any, window?: any, targets?: any, file?: File }} Reply */

/**
 * It takes messages before it has a socket. They are written straight to the socket's descriptor,
 * which never blocks. A stream's `write` would not do: one that is pending keeps the process
 * running, even on a socket without a ref, and it makes no progress while the event loop is busy.
 */
class Connection {
  /** @type {net.Socket | null} */
  #socket = null;
  #written = 0;
  #allowance = EARLY_BYTES;
  /** @type {Buffer[]} */
  #queue = [];
  #queued = 0;
  #retrying = false;
  /** @type {Buffer[]} */
  #received = [];
  #receivedSize = 0;
  #needed = 4;
  /** @type {Map<string, (reply: Reply) => void>} */
  #waiting = new Map();
  #lastId = 0;
  #onClose;

  /** @type {string | null} Why it has closed. */
  problem = null;

  /** @param {(problem: string) => void} onClose */
  constructor(onClose) {
    this.#onClose = onClose;
  }

  /**
   * @param {string} address
   * @param {() => void} [onRefusal] Called instead of closing, to try another address.
   */
  open(address, onRefusal) {
    /** @param {unknown} error */
    const fail = (error) => {
      this.#socket = null;
      if (this.#written > 0) this.close("the bridge closed the connection");
      else if (onRefusal) onRefusal();
      else this.close(`no bridge answers at ${address}: ${code(error)}`);
    };
    try {
      /** @type {unknown} */
      let failure;
      this.#socket = net
        .connect({ path: address.replace(/^@/, "\0") })
        .unref()
        .on("connect", () => this.sendQueued())
        .on("data", (data) => this.#receive(data))
        .on("error", (error) => (failure = error))
        .on("close", () => fail(failure));
    } catch (error) {
      later(0, () => fail(error));
    }
    // A Unix socket connects at once, though the event comes later.
    this.#drain();
  }

  /** Sends as much as the socket takes. For when it has connected, or the thread is ending. */
  sendQueued() {
    this.#allowance = Infinity;
    this.#drain();
  }

  /** @param {string} problem */
  close(problem) {
    if (this.problem !== null) return;
    this.problem = problem;
    this.#socket?.destroy();
    this.#queue = [];
    this.#received = [];
    this.#onClose(problem);
    for (const onReply of this.#waiting.values()) onReply({ error: { message: problem } });
    this.#waiting.clear();
  }

  /**
   * Gives false if there is no room. The caller may reuse the message's memory.
   * @param {Buffer} message
   */
  send(message) {
    this.#drain();
    if (this.problem !== null || this.#queued + message.length > QUEUE_LIMIT) return false;
    const sent = this.#queued === 0 ? this.#write(message) : 0;
    if (sent < message.length) {
      this.#queue.push(Buffer.from(message.subarray(sent)));
      this.#queued += message.length - sent;
      this.#retry(RETRY_MS);
    }
    return true;
  }

  /**
   * Calls `onReply` for each reply that tells a window, and once for any other, with an error of
   * its own if need be.
   * @param {object} action
   * @param {(reply: Reply) => void} onReply
   * @returns {() => void} Withdraws the request, as the bridge holds only so many.
   */
  ask(action, onReply) {
    const id = String(++this.#lastId);
    const message = framed({ id, ...action });
    if (message.length - 4 > REQUEST_LIMIT) {
      onReply({ error: { message: "the request is longer than 64 KiB" } });
    } else if (this.send(message)) {
      this.#waiting.set(id, onReply);
    } else {
      onReply({ error: { message: this.problem ?? "the bridge is not reading" } });
    }
    return () => {
      if (this.#waiting.delete(id)) this.send(framed({ id, cancel: {} }));
    };
  }

  /**
   * Gives the number of bytes written. A broken socket is left to its `close` event.
   * @param {Buffer} bytes
   */
  #write(bytes) {
    const descriptor = /** @type {any} */ (this.#socket)?._handle?.fd;
    const size = Math.min(bytes.length, this.#allowance - this.#written);
    if (!(descriptor >= 0) || size === 0) return 0;
    try {
      const sent = writeSync(descriptor, bytes, 0, size);
      this.#written += sent;
      return sent;
    } catch {
      return 0;
    }
  }

  #drain() {
    while (this.#queue.length > 0) {
      const [first] = this.#queue;
      const sent = this.#write(first);
      this.#queued -= sent;
      if (sent < first.length) {
        this.#queue[0] = first.subarray(sent);
        return;
      }
      this.#queue.shift();
    }
  }

  /** @param {number} ms */
  #retry(ms) {
    if (this.#retrying || this.#queue.length === 0) return;
    this.#retrying = true;
    later(ms, () => {
      const before = this.#queued;
      this.#retrying = false;
      this.#drain();
      this.#retry(this.#queued < before ? RETRY_MS : Math.min(2 * ms, SLOWEST_RETRY_MS));
    });
  }

  /** @param {Buffer} data */
  #receive(data) {
    this.#received.push(data);
    this.#receivedSize += data.length;
    if (this.#receivedSize < this.#needed) return;

    let rest = Buffer.concat(this.#received);
    while (this.problem === null) {
      this.#needed = 4 + (rest.length < 4 ? 0 : rest.readUInt32LE());
      if (this.#needed > REPLY_LIMIT) return this.close("a reply is longer than 256 MiB");
      if (rest.length < this.#needed) break;
      this.#dispatch(rest.toString("utf8", 4, this.#needed));
      rest = rest.subarray(this.#needed);
    }
    this.#received = [Buffer.from(rest)];
    this.#receivedSize = rest.length;
  }

  /** @param {string} json */
  #dispatch(json) {
    let reply;
    try {
      reply = JSON.parse(json);
    } catch {
      return this.close("a reply is not JSON");
    }
    if (reply?.id === "" && reply.error) return this.close(reason(reply.error.message));
    const onReply = this.#waiting.get(reply?.id);
    if (!reply?.window) this.#waiting.delete(reply?.id);
    onReply?.(reply);
  }
}

/** @param {object} request */
function framed(request) {
  const message = Buffer.from(`\0\0\0\0${JSON.stringify(request)}`);
  message.writeUInt32LE(message.length - 4);
  return message;
}

/** @param {any} error */
function code(error) {
  return error?.code ?? reason(error);
}

module.exports = { Connection };
