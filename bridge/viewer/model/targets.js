// The bridge's targets, and through them its clock, which need not agree with the browser's.

import { knownKinds, PROFILE_KINDS } from "./kinds.js";

/** @import { Connection } from "../wire/connection.js" */
/** @import { Range, Target, Transaction } from "../wire/messages.js" */
/** @import { Measure } from "./kinds.js" */
/** @import { State } from "./state.js" */

const BEAT = 200;
const UNTIMED = 2000;

/** @param {number} milliseconds */
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** @type {(target: { pid: number, host: string }) => string} */
const keyOf = ({ pid, host }) => `${pid} ${host}`;

export class Targets extends EventTarget {
  /**
   * Undefined until the bridge has answered.
   * @type {Target[] | undefined}
   */
  list;
  /**
   * Those that have left history, and of which only kept transactions remain.
   * @type {Target[]}
   */
  former = [];

  /** @param {Connection} connection */
  constructor(connection) {
    super();
    void this.#poll(connection);
  }

  /** The target of an imported file whose weights are of no kind of ours. */
  get foreign() {
    return this.list?.find(({ counted }) => counted);
  }

  /**
   * @param {string | undefined} kind
   * @returns {Measure | undefined}
   */
  measureOf(kind) {
    return this.foreign ?? PROFILE_KINDS[kind ?? ""]?.measure;
  }

  /**
   * The kinds that the chosen targets hold or can be asked for.
   * @param {Pick<State, "pid" | "tag">} state
   */
  kinds(state) {
    const kinds = knownKinds([...this.chosen(state), ...this.former].flatMap(({ kinds }) => kinds));
    return kinds.length ? kinds : ["cpu", "wall"];
  }

  /**
   * What to show until a kind is chosen. Where time is sampled it is "", which leaves it to the bridge.
   * @param {Pick<State, "pid" | "tag">} state
   */
  usualKind(state) {
    const scheduled = knownKinds(
      this.chosen(state).flatMap(({ schedule }) => schedule.split(/[+:,]/)),
    );
    const [first] = scheduled.length ? scheduled : this.kinds(state);
    return PROFILE_KINDS[first].measure ? first : "";
  }

  /**
   * The chosen ones whose sampling this bridge directs.
   * @param {Pick<State, "pid" | "tag">} state
   */
  planned(state) {
    return this.chosen(state).filter(({ state, window }) => state === "running" && window);
  }

  /** A file that tells no times has all its samples at the start of 1970. */
  get timed() {
    return !this.list?.length || this.history.end > UNTIMED;
  }

  get running() {
    return this.list?.some(({ state }) => state === "running") ?? false;
  }

  /** Whether they are on several hosts, so that a pid does not tell them apart. */
  get spread() {
    return this.list?.some(({ host }, _, [first]) => host !== first.host) ?? false;
  }

  /**
   * Those with this pid, if it is not 0, and with no label that a tag rules out.
   * @param {Pick<State, "pid" | "tag">} state
   */
  chosen({ pid, tag }) {
    /** @type {(label: [string, string]) => boolean} */
    const isRuledOut = ([key, value]) =>
      tag.some((each) => each.startsWith(`${key}:`) && each !== `${key}:${value}`);
    return (this.list ?? []).filter(
      (target) => (!pid || target.pid === pid) && ![...target.labels].some(isRuledOut),
    );
  }

  /** @param {Transaction} transaction */
  of(transaction) {
    return [...(this.list ?? []), ...this.former].find(
      (each) => keyOf(each) === keyOf(transaction),
    );
  }

  /**
   * What can be asked for, in whole milliseconds.
   * @returns {Range}
   */
  get history() {
    if (!this.list?.length) return { start: 0, end: 0 };

    const end = Math.max(...this.list.map(({ history }) => history.end));
    return {
      start: Math.floor(Math.min(...this.list.map(({ history }) => history.start))),
      end: this.running ? Math.floor(end) : Math.ceil(end),
    };
  }

  /**
   * Waits until history goes on beyond a time, and returns it.
   * @param {number} time
   * @param {AbortSignal} signal
   */
  async beyond(time, signal) {
    while (this.history.end <= time && !signal.aborted) {
      await new Promise((resolve) => this.addEventListener("change", resolve, { once: true }));
    }
    signal.throwIfAborted();
    return this.history;
  }

  /**
   * The bridge reads every transaction to find the former ones, so it is asked only if one has left.
   * @param {Connection} connection
   */
  async #update(connection) {
    const { targets } = await connection.ask("list_targets", {});
    const present = new Set(targets.map(keyOf));
    const isAbsent = (/** @type {Target} */ target) => !present.has(keyOf(target));
    if (!connection.hello.file && (!this.list?.length || this.list.some(isAbsent)))
      this.former = (await connection.ask("list_targets", { kept: true })).targets.filter(isAbsent);
    this.list = targets;
  }

  /** @param {Connection} connection */
  async #poll(connection) {
    for (;;) {
      // A bridge that is too busy to answer is asked again.
      await this.#update(connection).catch(() => undefined);
      this.dispatchEvent(new Event("change"));
      await pause(connection.hello.file ? 10 * BEAT : BEAT);
    }
  }
}
