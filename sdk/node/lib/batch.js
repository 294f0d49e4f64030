// Encodes a batch of marks, as the bridge's docs/socket.md lays them out.
"use strict";

const Type = Object.freeze({
  BEGIN: 1,
  END: 2,
  SWITCH: 3,
  NAME: 4,
  TAG: 5,
  LOST: 6,
  FRAME: 7,
  SAMPLE: 8,
  PUSHED: 9,
});

const BATCH_HEAD = 13;
const MARK_HEAD = 24;
const TEXT_LIMIT = 255;
// Room for any one mark: a frame's three texts, or a stack of V8's greatest depth.
const LONGEST_MARK = 4096;
// Up to this length, copying ASCII by hand is faster than a call into Node.
const SHORT_TEXT = 48;

class Batch {
  #bytes = Buffer.alloc(2 * LONGEST_MARK);
  #view = new DataView(this.#bytes.buffer);
  #end = BATCH_HEAD;
  #mark = 0;
  #thread;

  count = 0;
  /** The time of the first mark. */
  since = 0;

  /** @param {number} thread */
  constructor(thread) {
    this.#thread = thread;
  }

  get size() {
    return this.#end;
  }

  /**
   * Begins a mark. The methods below append to it.
   * @param {number} type
   * @param {number} flags
   * @param {number} time
   * @param {number} key
   */
  add(type, flags, time, key) {
    if (this.#end + LONGEST_MARK > this.#bytes.length) this.#grow();
    if (this.count++ === 0) this.since = time;
    const at = (this.#mark = this.#end);
    this.#view.setUint32(at, type | (flags << 8) | (MARK_HEAD << 16), true);
    this.#view.setUint32(at + 4, this.#thread, true);
    this.#setUint64(at + 8, time);
    this.#setUint64(at + 16, key);
    this.#end = at + MARK_HEAD;
  }

  /** @param {number} value */
  uint16(value) {
    this.#view.setUint16(this.#end, value, true);
    this.#extend(2);
  }

  /** @param {number} value */
  uint64(value) {
    this.#setUint64(this.#end, value);
    this.#extend(8);
  }

  /**
   * @param {string | null} digits Lower-case hex, or null for zeros.
   * @param {number} size
   */
  id(digits, size) {
    const bytes = this.#bytes;
    for (let index = 0; index < size; index++) {
      bytes[this.#end + index] =
        digits === null ? 0 : (nibble(digits, 2 * index) << 4) | nibble(digits, 2 * index + 1);
    }
    this.#extend(size);
  }

  /** @param {string} value */
  text(value, limit = TEXT_LIMIT) {
    const bytes = this.#bytes;
    let size = 0;
    if (value.length <= SHORT_TEXT) {
      for (let code; size < value.length && (code = value.charCodeAt(size)) < 0x80; size++) {
        bytes[this.#end + size] = code;
      }
    }
    this.#extend(size === value.length ? size : bytes.write(value, this.#end, limit));
  }

  /**
   * A text that a 0 byte ends, and that therefore holds none.
   * @param {string} value
   */
  field(value, limit = TEXT_LIMIT) {
    this.text(value.includes("\0") ? value.replaceAll("\0", "\uFFFD") : value, limit);
    this.#bytes[this.#end] = 0;
    this.#extend(1);
  }

  /**
   * Empties the batch, and gives it as a message, which is valid until the next mark.
   * @param {number} until The time up to which all marks will then have been sent.
   */
  take(until) {
    const message = this.#bytes.subarray(0, this.#end);
    message.writeUInt32LE(message.length - 4);
    message[4] = 2;
    this.#setUint64(5, until);
    this.#end = BATCH_HEAD;
    this.count = 0;
    return message;
  }

  /** @param {number} size */
  #extend(size) {
    this.#end += size;
    this.#view.setUint16(this.#mark + 2, this.#end - this.#mark, true);
  }

  /**
   * @param {number} at
   * @param {number} value
   */
  #setUint64(at, value) {
    this.#view.setUint32(at, value >>> 0, true);
    this.#view.setUint32(at + 4, value / 2 ** 32, true);
  }

  #grow() {
    const bytes = Buffer.alloc(2 * this.#bytes.length);
    this.#bytes.copy(bytes);
    this.#bytes = bytes;
    this.#view = new DataView(bytes.buffer);
  }
}

/**
 * @param {string} digits
 * @param {number} index
 */
function nibble(digits, index) {
  const code = digits.charCodeAt(index);
  return (code & 15) + 9 * (code >> 6);
}

module.exports = { Batch, Type };
