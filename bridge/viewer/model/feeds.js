// Feeds: each keeps one part of the page up to date until its signal aborts.
//
// A live feed asks for the time from where its last answer ended. Ranges that meet share no
// sample, and a slow page or a lost connection only makes the next range longer.

import { Refusal } from "../wire/connection.js";
import { PROFILE_KINDS } from "./kinds.js";
import { Picture, sum } from "./picture.js";
import {
  during,
  endOf,
  filterOf,
  fixedRange,
  medianOf,
  requestQuery,
  selectionOf,
} from "./queries.js";
import { decodeState } from "./state.js";
import { pause } from "./targets.js";

/** @import { Connection } from "../wire/connection.js" */
/** @import { Action, Profile, Query, Range, Transaction } from "../wire/messages.js" */
/** @import { State } from "./state.js" */
/** @import { Targets } from "./targets.js" */
/** @typedef {{ connection: Connection, targets: Targets, signal: AbortSignal }} Source */
/** @typedef {{ kind: string, step: number, bars: Map<number, Bar> }} Activity */

/**
 * `paused` is nanoseconds of garbage collection. Of its milliseconds that were `asked` for, some were `sampled`.
 * @typedef {{ weight: number, losses: number, paused: number, asked: number, sampled: number }} Bar
 */

/**
 * `totals` has the weight of each kind of event that was sampled during it.
 * @typedef {{ transaction: Transaction, profile: Profile, totals: [string, number][] }} Request
 */

export const MOST_TRANSACTIONS = 10_000;

/** The past of a live window is asked for in pieces, so that it can leave piece by piece. */
const PIECES = 20;
const MOST_BARS = 400;
const RETRY = 1000;
const TRIES = 10;

/** Kept transactions leave by the bridge's memory, not by time, so all are asked for again. */
const KEPT_BEAT = 1000;

/**
 * Whether the graph follows the present.
 * @param {State} state
 * @param {Connection} connection
 */
export function isLive(state, connection) {
  return !connection.hello.file && !fixedRange(state) && !state.request && !state.percentile;
}

/**
 * A busy bridge is waited for, but a query may also be too large for good.
 * @param {Source} source
 * @param {Action} action
 * @param {Query} query
 */
async function ask({ connection, signal }, action, query, tries = TRIES) {
  for (;;) {
    try {
      return await connection.ask(action, query, signal);
    } catch (error) {
      if (!(error instanceof Refusal && error.code === "limit" && --tries > 0)) throw error;
      await pause(RETRY);
    }
  }
}

/**
 * Undefined if history no longer has that range.
 * @param {Source} source
 * @param {Action} action
 * @param {Query} query
 * @param {Range} range
 */
async function askDuring(source, action, query, range) {
  try {
    return await ask(source, action, { ...query, ...during(range) }, Infinity);
  } catch (error) {
    if (error instanceof Refusal && error.code === "gone") return undefined;
    throw error;
  }
}

/**
 * @param {Source} source
 * @param {Query} query
 */
async function getProfile(source, query) {
  return (await ask(source, "get", query)).profile;
}

/**
 * @param {Source} source
 * @param {State} state
 */
async function getTransaction(source, state) {
  const query = { ...requestQuery({ ...state, span: "" }), in_order: true, limit: 1 };
  const [transaction] = (await ask(source, "list_transactions", query)).transactions;
  if (!transaction)
    throw new Refusal({ code: "not_found", message: "that request is not in history, nor kept" });
  return transaction;
}

/**
 * @param {Source} source
 * @param {State} state
 * @returns {Promise<Query>}
 */
async function baselineQuery(source, state) {
  if (state.base !== "median")
    return selectionOf({ ...decodeState(state.base), focus: state.focus });
  return medianOf(state, state.request ? (await getTransaction(source, state)).name : state.name);
}

/**
 * @param {Source} source
 * @param {State} state
 * @param {(picture: Picture) => void} show
 */
export async function feedPicture(source, state, show) {
  if (!state.kept && !state.request) await source.targets.beyond(0, source.signal);

  const query = { ...selectionOf(state), max_stacks: state.stacks };
  let baseline;
  if (state.base) {
    const base = await baselineQuery(source, state);
    // Time of one kind is only ever compared with its like.
    baseline = await getProfile(source, {
      ...base,
      kind: state.kind || base.kind,
      max_stacks: state.stacks,
    });
    if (state.base === "median" && !baseline.transactions)
      throw new Error("history has no request of this name to compare with");
    query.kind = baseline.kind;
  }

  const picture = new Picture(state, baseline);
  if (!isLive(state, source.connection)) {
    const profile = await getProfile(source, query);
    picture.append({ profile, start: profile.start, end: profile.end });
    show(picture);
    return;
  }

  while (state.kept) {
    const profile = await getProfile(source, query);
    picture.dropUpTo(Infinity);
    picture.append({ profile, start: Math.floor(profile.start), end: Math.ceil(profile.end) });
    show(picture);
    await pause(KEPT_BEAT);
  }

  const window = 1000 * state.window;
  const piece = Math.max(Math.ceil(window / PIECES), 500);
  for (let reached = 0; ; ) {
    const { start, end } = await source.targets.beyond(reached, source.signal);
    const ranges = [];
    for (let from = Math.max(reached, start, end - window); from < end; from += piece) {
      ranges.push({ start: from, end: Math.min(from + piece, end) });
    }

    const answers = await Promise.all(
      ranges.map((range) => askDuring(source, "get", query, range)),
    );
    for (const [i, answer] of answers.entries()) {
      if (answer) picture.append({ ...ranges[i], profile: answer.profile });
    }
    picture.dropUpTo(end - window);
    reached = end;
    show(picture);
  }
}

/**
 * @param {Source} source
 * @param {State} state
 * @param {(request: Request) => void} show
 */
export async function feedRequest(source, state, show) {
  const whole = selectionOf({ ...state, span: "" });
  const query = { ...whole, kind: "wall", thread: [], focus: "", in_order: true };
  const kinds = source.targets.kinds(state).filter((kind) => PROFILE_KINDS[kind].measure);
  const [transaction, profile, ...others] = await Promise.all([
    getTransaction(source, state),
    getProfile(source, query),
    ...kinds.map((kind) => getProfile(source, { ...query, kind, in_order: false, max_stacks: 1 })),
  ]);
  const sampled = others.filter(({ coverage }) => coverage.sampled || !coverage.time);
  show({ transaction, profile, totals: sampled.map(({ kind, weight }) => [kind, sum(weight)]) });
}

/**
 * @param {Source} source
 * @param {State} state
 * @param {(activity: Activity) => void} show
 */
export async function feedActivity(source, state, show) {
  const kind = state.kind || "cpu";
  const query = { ...filterOf(state), kind };
  /** @type {Activity} */
  let activity = { kind, step: 0, bars: new Map() };

  for (let reached = 0; ; ) {
    const { start, end } = await source.targets.beyond(reached, source.signal);
    let step = source.connection.hello.file && end - start < 4000 ? 10 : 100;
    while (step * MOST_BARS < end - start) step *= 2;
    if (step !== activity.step) {
      activity = { kind, step, bars: new Map() };
      reached = 0;
    }

    const range = { start: Math.max(reached, start), end };
    const answer = await askDuring(source, "get", { ...query, step: `${step}ms` }, range);
    const timeline = answer?.profile.timeline;
    timeline?.weight.forEach((weight, i) => {
      const time = timeline.start + i * step;
      const bar = activity.bars.get(time);
      const asked = Math.max(Math.min(time + step, end) - Math.max(time, range.start), 0);
      const share = timeline.time[i] ? timeline.sampled[i] / timeline.time[i] : 1;
      activity.bars.set(time, {
        weight: (bar?.weight ?? 0) + weight,
        losses: Math.max(bar?.losses ?? 0, timeline.losses[i]),
        paused: (bar?.paused ?? 0) + (timeline.paused[i] ?? 0),
        asked: (bar?.asked ?? 0) + asked,
        sampled: (bar?.sampled ?? 0) + share * asked,
      });
    });
    for (const time of activity.bars.keys()) {
      if (time + step < start) activity.bars.delete(time);
    }
    reached = end;
    show(activity);
  }
}

/**
 * The latest transactions in the fixed range, in history or in keeping, the last to end first.
 * @param {Source} source
 * @param {State} state
 * @param {(transactions: Transaction[]) => void} show
 */
export async function feedTransactions(source, state, show) {
  const query = { pid: state.pid, tag: state.tag, kept: state.kept, limit: MOST_TRANSACTIONS };
  const fixed = fixedRange(state);
  if (fixed) {
    show((await askDuring(source, "list_transactions", query, fixed))?.transactions ?? []);
    return;
  }

  while (state.kept) {
    show((await ask(source, "list_transactions", query)).transactions);
    await pause(KEPT_BEAT);
  }

  /** @type {Transaction[]} */
  let latest = [];
  for (let reached = 0; ; ) {
    const { start, end } = await source.targets.beyond(reached, source.signal);
    const answer = await askDuring(source, "list_transactions", query, {
      start: Math.max(reached, start),
      end,
    });
    latest = (answer?.transactions ?? []).concat(latest).slice(0, MOST_TRANSACTIONS);
    latest = latest.filter((transaction) => endOf(transaction) > start);
    reached = end;
    show(latest);
    await pause(300);
  }
}

/**
 * A whole trace id or span id is looked up in all that the bridge has, of which the list may hold only the end.
 * @param {Source} source
 * @param {State} state
 * @param {(transactions: Transaction[]) => void} show
 */
export async function feedTrace(source, state, show) {
  const query = state.find.length === 32 ? { trace_id: state.find } : { span_id: state.find };
  show((await ask(source, "list_transactions", query)).transactions);
}

/**
 * Runs one feed, and starts it anew whenever what it depends on changes.
 * @template T
 */
export class Subscription {
  /**
   * The last that came, perhaps for an earlier state; then it is `stale`.
   * @type {T | undefined}
   */
  value;
  stale = true;
  error = "";
  #key = "";
  #controller = new AbortController();
  #start;

  /**
   * @param {Omit<Source, "signal">} source
   * @param {(source: Source, state: State, show: (value: T) => void) => Promise<void>} feed
   * @param {() => void} onChange
   */
  constructor(source, feed, onChange) {
    /** @type {(state: State, signal: AbortSignal) => Promise<void>} */
    this.#start = async (state, signal) => {
      try {
        await feed({ ...source, signal }, state, (value) => {
          signal.throwIfAborted();
          this.value = value;
          this.stale = false;
          onChange();
        });
      } catch (error) {
        if (signal.aborted) return;
        this.value = undefined;
        this.error = error instanceof Error ? error.message : String(error);
        onChange();
      }
    };
  }

  /**
   * @param {State} state
   * @param {unknown[] | false} dependencies false while the feed is not needed
   */
  follow(state, dependencies) {
    const key = JSON.stringify(dependencies);
    if (key === this.#key) return;

    this.#key = key;
    this.#controller.abort();
    this.#controller = new AbortController();
    this.stale = true;
    this.error = "";
    if (dependencies) void this.#start(state, this.#controller.signal);
    else this.value = undefined;
  }
}
