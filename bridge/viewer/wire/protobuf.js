// The protobuf encoding, as far as flametap.proto uses it.

const VARINT = 0;
const FIXED64 = 1;
const SIZED = 2;
const FIXED32 = 5;

const decoder = new TextDecoder();
const encoder = new TextEncoder();

export class Reader {
  at = 0;

  /** @param {Uint8Array} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  }

  /** Exact up to 2 ** 53, which is 104 days of nanoseconds. */
  varint() {
    for (let value = 0, scale = 1; this.at < this.bytes.length; scale *= 128) {
      const byte = this.bytes[this.at++];
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
    throw new RangeError("a message is cut short");
  }

  /** Reads the size of a value, and returns where the value ends. */
  end() {
    const size = this.varint();
    return this.at + size;
  }

  /** @param {number} wireType */
  skip(wireType) {
    if (wireType === VARINT) this.varint();
    else if (wireType === SIZED) this.at = this.end();
    else this.at += wireType === FIXED32 ? 4 : 8;
  }
}

/**
 * How to read a field: `read` is given what the field holds so far.
 * @template T
 * @typedef {{ initial(): T, read(reader: Reader, sofar: T): T }} Type
 */

/** @type {Type<number>} */
export const uint = { initial: () => 0, read: (reader) => reader.varint() };

/** @type {Type<boolean>} */
export const bool = { initial: () => false, read: (reader) => reader.varint() !== 0 };

/** @type {Type<number>} */
export const double = {
  initial: () => 0,
  read: (reader) => reader.view.getFloat64((reader.at += 8) - 8, true),
};

/** @type {Type<string>} */
export const string = {
  initial: () => "",
  read(reader) {
    const end = reader.end();
    const text = decoder.decode(reader.bytes.subarray(reader.at, end));
    reader.at = end;
    return text;
  },
};

/**
 * Nanoseconds since the Unix epoch, read as milliseconds with a fraction, as `Date` counts.
 * @type {Type<number>}
 */
export const time = {
  initial: () => 0,
  read(reader) {
    const nanoseconds = reader.view.getBigUint64(reader.at, true);
    reader.at += 8;
    return Number(nanoseconds / 1000n) / 1000;
  },
};

/**
 * Packed numbers. They are counted first, as a large profile has millions in short lists.
 * @type {Type<number[]>}
 */
export const uints = {
  initial: () => [],
  read(reader, sofar) {
    const end = reader.end();
    let count = 0;
    for (let at = reader.at; at < end; at++) count += 1 - (reader.bytes[at] >> 7);

    const numbers = new Array(count);
    for (let i = 0; i < count; i++) numbers[i] = reader.varint();
    return sofar.length ? sofar.concat(numbers) : numbers;
  },
};

/**
 * A message of which one field matters, read as that field.
 * @template T
 * @param {number} field
 * @param {Type<T>} type
 * @returns {Type<T>}
 */
export function unwrapped(field, type) {
  return {
    initial: type.initial,
    read(reader, value) {
      for (const end = reader.end(); reader.at < end; ) {
        const key = reader.varint();
        if (key >>> 3 === field) value = type.read(reader, value);
        else reader.skip(key & 7);
      }
      return value;
    },
  };
}

/**
 * @template T
 * @param {Type<T>} item
 * @returns {Type<T[]>}
 */
export function repeated(item) {
  return {
    initial: () => [],
    read(reader, items) {
      items.push(item.read(reader, item.initial()));
      return items;
    },
  };
}

/**
 * @template T
 * @param {Type<T>} type
 * @returns {Type<T | undefined>}
 */
export function optional(type) {
  return { initial: () => undefined, read: (reader) => type.read(reader, type.initial()) };
}

/**
 * @template T
 * @param {Type<T>} value
 * @returns {Type<Map<string, T>>}
 */
export function map(value) {
  const entry = message({ key: [1, string], value: [2, value] });
  return {
    initial: () => new Map(),
    read(reader, entries) {
      const { key, value } = entry.read(reader, entry.initial());
      return entries.set(key, value);
    },
  };
}

/**
 * @template T
 * @param {{ [Name in keyof T]: [number, Type<T[Name]>] }} fields each with its number
 * @returns {Type<T> & { decode(bytes: Uint8Array): T }}
 */
export function message(fields) {
  const names = /** @type {(keyof T)[]} */ (Object.keys(fields));
  const byNumber = new Map(names.map((name) => [fields[name][0], name]));

  function initial() {
    const value = /** @type {T} */ ({});
    for (const name of names) value[name] = fields[name][1].initial();
    return value;
  }

  /**
   * @param {Reader} reader
   * @param {number} end
   * @param {T} value
   */
  function readFields(reader, end, value) {
    while (reader.at < end) {
      const key = reader.varint();
      const name = byNumber.get(key >>> 3);
      if (name === undefined) reader.skip(key & 7);
      else value[name] = fields[name][1].read(reader, value[name]);
    }
    return value;
  }

  return {
    initial,
    read: (reader, value) => readFields(reader, reader.end(), value),
    decode: (bytes) => readFields(new Reader(bytes), bytes.length, initial()),
  };
}

export class Writer {
  /** @type {number[]} */
  bytes = [];

  /** @param {number} value */
  #varint(value) {
    for (; value >= 128; value = Math.floor(value / 128)) this.bytes.push((value % 128) + 128);
    this.bytes.push(value);
  }

  /**
   * @param {number} field
   * @param {number} value
   */
  uint(field, value) {
    this.#varint((field << 3) | VARINT);
    this.#varint(value);
    return this;
  }

  /**
   * @param {number} field
   * @param {number} value
   */
  double(field, value) {
    const view = new DataView(new ArrayBuffer(8));
    view.setFloat64(0, value, true);
    this.#varint((field << 3) | FIXED64);
    this.bytes.push(...new Uint8Array(view.buffer));
    return this;
  }

  /**
   * @param {number} field
   * @param {string | Writer} value text, or a message
   */
  sized(field, value) {
    const bytes = typeof value === "string" ? encoder.encode(value) : value.bytes;
    this.#varint((field << 3) | SIZED);
    this.#varint(bytes.length);
    for (const byte of bytes) this.bytes.push(byte);
    return this;
  }
}
