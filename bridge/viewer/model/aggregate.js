// Profiles added up: their call trees, and the time of each function.

import { Tree } from "./tree.js";

/** @import { Frame, Profile } from "../wire/messages.js" */
/** @import { Side } from "./tree.js" */

/**
 * In focus, `tree` grows from that function to its callees, and `callers` to the roots.
 * @typedef {{ inverted: boolean, focus: string }} Shape
 */

/** The bridge sends at most 1,024 frames and its own markers. */
const DEEPEST_STACK = 2048;

/**
 * Whether it only says that its caller waited.
 * @param {Frame} frame
 */
export const isWait = ({ kind }) => ["blocked", "queued", "paused"].includes(kind);

/**
 * Whether it only says what its caller allocated or threw.
 * @param {Frame} frame
 */
export const isType = ({ kind }) => kind === "type";

export class Aggregate {
  /**
   * Each function once, however many dictionaries have numbered it.
   * @type {Frame[]}
   */
  frames = [];
  /**
   * By side, then by function. A wait or a type counts for the function that waited, allocated or threw.
   * @type {number[][]}
   */
  self = [[], []];
  /** @type {number[][]} */
  total = [[], []];
  tree = new Tree(this.frames);
  callers = new Tree(this.frames);

  /** @type {Map<string, number>} */
  #byName = new Map();
  /** @type {WeakMap<Frame[], Int32Array>} */
  #byDictionary = new WeakMap();
  /**
   * The last row that counted for each function, so that recursion counts once.
   * @type {number[]}
   */
  #countedIn = [];
  /** @type {Set<number>} */
  #remarks = new Set();
  #rows = 0;
  #stack = new Int32Array(DEEPEST_STACK);

  /** @param {Shape} shape */
  constructor(shape) {
    this.shape = shape;
  }

  /**
   * @param {Profile} profile
   * @param {Side} side
   * @param {1 | -1} sign
   */
  add(profile, side, sign) {
    const known = this.#functionsOf(profile.frames);
    const stack = this.#stack;
    const total = this.total[side];

    profile.stacks.forEach((numbers, row) => {
      const weight = sign * profile.weight[row];
      const leaf = numbers.length - 1;
      const serial = ++this.#rows;

      for (let i = 0; i <= leaf; i++) {
        const number = numbers[i];
        if (known[number] < 0) known[number] = this.#intern(profile.frames[number]);

        const frame = (stack[i] = known[number]);
        if (this.#countedIn[frame] !== serial) total[frame] += weight;
        this.#countedIn[frame] = serial;
      }
      const spender = leaf > 0 && this.#remarks.has(stack[leaf]) ? leaf - 1 : leaf;
      this.self[side][stack[spender]] += weight;
      this.#addToTrees(leaf, side, weight);
    });
  }

  /**
   * A flag for each function whose name holds the text, in any case, or matches it as a /pattern/.
   * @param {string} search
   */
  match(search) {
    const text = search.toLowerCase();
    /** @type {(name: string) => boolean} */
    let matches = (name) => name.toLowerCase().includes(text);
    try {
      const pattern = /^\/.+\/$/.test(search) && new RegExp(search.slice(1, -1), "i");
      if (pattern) matches = (name) => pattern.test(name);
    } catch {
      // What is no valid pattern is searched for as text.
    }
    return Uint8Array.from(this.frames, ({ name }) => Number(matches(name)));
  }

  /**
   * @param {Profile} profile one that has been added
   * @param {Uint8Array} matches by function
   */
  weightThrough(profile, matches) {
    const known = this.#functionsOf(profile.frames);
    /** @param {number} number */
    const isMatch = (number) => matches[known[number]];
    return profile.stacks.reduce(
      (sum, stack, row) => sum + (stack.some(isMatch) ? profile.weight[row] : 0),
      0,
    );
  }

  /**
   * @param {number} leaf
   * @param {Side} side
   * @param {number} weight
   */
  #addToTrees(leaf, side, weight) {
    const { focus, inverted } = this.shape;
    const stack = this.#stack;
    if (!focus) {
      this.tree.add(stack, inverted ? leaf : 0, inverted ? 0 : leaf, side, weight);
      return;
    }

    let outermost = 0;
    while (outermost < leaf && this.frames[stack[outermost]].name !== focus) outermost++;
    this.tree.add(stack, outermost, leaf, side, weight);
    this.callers.add(stack, outermost, 0, side, weight);
  }

  /**
   * Our position of each frame in a dictionary, or -1 until it is needed.
   * @param {Frame[]} dictionary
   */
  #functionsOf(dictionary) {
    const known = this.#byDictionary.get(dictionary);
    if (known && known.length >= dictionary.length) return known;

    const longer = new Int32Array(2 * dictionary.length).fill(-1);
    longer.set(known ?? []);
    this.#byDictionary.set(dictionary, longer);
    return longer;
  }

  /** @param {Frame} frame */
  #intern(frame) {
    const key = `${frame.kind} ${frame.name}`;
    let position = this.#byName.get(key);
    if (position === undefined) {
      position = this.frames.push(frame) - 1;
      this.#byName.set(key, position);
      if (isWait(frame) || isType(frame)) this.#remarks.add(position);
      for (const column of [...this.self, ...this.total, this.#countedIn]) column.push(0);
    }
    return position;
  }
}
