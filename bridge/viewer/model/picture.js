// What the graph shows: stretches of a subject that come and go, and perhaps a baseline.

import { Aggregate } from "./aggregate.js";
import { BASELINE, ROOT, SUBJECT } from "./tree.js";

/** @import { Profile, Range } from "../wire/messages.js" */
/** @import { Shape } from "./aggregate.js" */
/** @typedef {Range & { profile: Profile }} Stretch */
/** @typedef {{ transactions: number, seconds: number, weight: number }} Extent */

/**
 * What a comparison divides by, and the factors for each side's weights that follow from it.
 * @typedef {{ per: string, choices: string[], factors: number[] }} Scale
 */

/** Nodes and functions that may lie unused before they are worth clearing away. */
const SPARE = 20_000;

/** The timeline says this better. */
const DRAWN_AS_GAP = /^the time asked for begins before history/;

/** A stretch's figures are for that stretch alone. The summary has those of the whole. */
const COVERAGE = /^\w+ was sampled for |^\d+ of its \d+ transactions are not profiled/;

/** Every stretch counts the same threads, and the bridge's advice is for the command line. */
const IDLE_THREADS = /^idle thread[^;]*/;

/** One stretch's share says nothing of the whole, so it is worked out again. */
const UNNAMED_SHARE = /^\d+(?=% of the \w+ is in functions that have no name)/;
const LEAST_UNNAMED_PERCENT = 10;

/** @type {Record<string, (extent: Extent) => number>} */
const DIVISORS = {
  request: (extent) => extent.transactions,
  second: (extent) => extent.seconds,
  share: (extent) => extent.weight,
};

/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** @param {Profile[]} profiles */
function coverageOf(profiles) {
  const time = sum(profiles.map(({ coverage }) => coverage.time));
  return time ? sum(profiles.map(({ coverage }) => coverage.sampled)) / time : 1;
}

export class Picture {
  /** @type {Stretch[]} */
  stretches = [];
  #tidySize = 0;

  /**
   * @param {Shape} shape
   * @param {Profile} [baseline]
   */
  constructor(shape, baseline) {
    this.baseline = baseline;
    this.aggregate = this.#addUp(shape);
  }

  get weight() {
    return this.aggregate.tree.total[SUBJECT][ROOT];
  }

  get kind() {
    return this.stretches.at(-1)?.profile.kind;
  }

  get transactions() {
    return sum(this.stretches.map(({ profile }) => profile.transactions));
  }

  /** The share of its time in which its kind was sampled. */
  get coverage() {
    return coverageOf(this.stretches.map(({ profile }) => profile));
  }

  /** How many of its transactions fell wholly in a rest, and so bring no weight. */
  get notProfiled() {
    return sum(this.stretches.map(({ profile }) => profile.coverage.notProfiled));
  }

  /** @returns {Range} */
  get range() {
    return { start: this.stretches[0]?.start ?? 0, end: this.stretches.at(-1)?.end ?? 0 };
  }

  /** The notes of all stretches, with the counts of like losses added up. */
  get notes() {
    /** @type {Map<string, { text: string, count: number }>} */
    const notes = new Map();
    const unnamed = this.#unnamedPercent();
    for (const { profile } of this.stretches) {
      for (const given of profile.stacks.length ? profile.notes : []) {
        if (DRAWN_AS_GAP.test(given) || COVERAGE.test(given)) continue;
        if (UNNAMED_SHARE.test(given) && unnamed < LEAST_UNNAMED_PERCENT) continue;
        const note = given.replace(UNNAMED_SHARE, unnamed.toFixed(0));
        const [, count = 0, text] = /** @type {string[]} */ (/^(?:(\d+) )?(.*)$/s.exec(note));
        const idle = IDLE_THREADS.exec(text);
        const key = idle ? "idle" : text.replace(/\d+/g, "");
        notes.set(
          key,
          idle
            ? { text: `${idle[0]}; the menu of threads can show them`, count: Number(count) }
            : { text, count: (notes.get(key)?.count ?? 0) + Number(count) },
        );
      }
    }
    return [...notes.values()].map(({ text, count }) => (count ? `${count} ${text}` : text));
  }

  /**
   * The subject's weight in stacks that hold a matched function. Each stack counts once.
   * @param {Uint8Array} matches by function
   */
  weightThrough(matches) {
    return sum(this.stretches.map(({ profile }) => this.aggregate.weightThrough(profile, matches)));
  }

  /** @param {Stretch} stretch */
  append(stretch) {
    this.stretches.push(stretch);
    this.aggregate.add(stretch.profile, SUBJECT, 1);
  }

  /** @param {number} time */
  dropUpTo(time) {
    while (this.stretches[0]?.end <= time) {
      this.aggregate.add(this.stretches[0].profile, SUBJECT, -1);
      this.stretches.shift();
    }
    // What has lost all its weight stays in the trees until they are built anew.
    if (this.#size(this.aggregate) > 2 * this.#tidySize + SPARE) this.reshape(this.aggregate.shape);
  }

  /** @param {Shape} shape */
  reshape(shape) {
    this.aggregate = this.#addUp(shape);
  }

  /**
   * @param {string} wanted a key of `DIVISORS`, or anything else for the best that applies
   * @returns {Scale}
   */
  scale(wanted) {
    if (!this.baseline) return { per: "", choices: [], factors: [1, 1] };

    // Only what was sampled counts, or a side with more rest would seem to have done less.
    const { transactions, start, end, coverage } = this.baseline;
    const extents = [
      {
        transactions: this.transactions - this.notProfiled,
        seconds: (this.coverage * (this.range.end - this.range.start)) / 1000,
        weight: this.weight,
      },
      {
        transactions: transactions - coverage.notProfiled,
        seconds: (coverageOf([this.baseline]) * (end - start)) / 1000,
        weight: this.aggregate.tree.total[BASELINE][ROOT],
      },
    ];
    const choices = Object.keys(DIVISORS).filter((per) => extents.every(DIVISORS[per]));
    const per = choices.includes(wanted) ? wanted : (choices[0] ?? "");
    return {
      per,
      choices,
      factors: extents.map((extent) => (per ? 1 / DIVISORS[per](extent) : 1)),
    };
  }

  #unnamedPercent() {
    const { frames, self } = this.aggregate;
    const unnamed = self[SUBJECT].filter((_, frame) => frames[frame].kind === "unknown");
    return (100 * sum(unnamed)) / (this.weight || 1);
  }

  /** @param {Aggregate} aggregate */
  #size({ tree, callers, frames }) {
    return tree.size + callers.size + frames.length;
  }

  /** @param {Shape} shape */
  #addUp(shape) {
    const aggregate = new Aggregate(shape);
    for (const { profile } of this.stretches) aggregate.add(profile, SUBJECT, 1);
    if (this.baseline) aggregate.add(this.baseline, BASELINE, 1);
    this.#tidySize = this.#size(aggregate);
    return aggregate;
  }
}
