// What all parts of the page share: the state, the data that follows from it, and a few actions.

import {
  feedActivity,
  feedPicture,
  feedRequest,
  feedTrace,
  feedTransactions,
  isLive,
  Subscription,
} from "./model/feeds.js";
import { filterOf, fixedRange, isTrace, selectionOf } from "./model/queries.js";
import { encodeState, Store } from "./model/state.js";
import { Targets } from "./model/targets.js";
import { Theme } from "./ui/theme.js";
import { Connection } from "./wire/connection.js";

/** @import { State } from "./model/state.js" */

export class App {
  /**
   * In the order in which they are drawn.
   * @type {{ render(): void }[]}
   */
  views = [];
  /**
   * While there is a search: a flag for each function that it matches.
   * @type {Uint8Array | undefined}
   */
  matches;
  matchedWeight = 0;
  #scheduled = false;
  /** @type {unknown[]} */
  #searched = [];

  constructor() {
    const invalidate = () => this.invalidate();
    this.store = new Store(() => this.#follow());
    this.theme = new Theme(invalidate);
    this.connection = new Connection(this.store.token, invalidate);
    this.targets = new Targets(this.connection);
    this.targets.addEventListener("change", () => this.#follow());

    const source = { connection: this.connection, targets: this.targets };
    this.picture = new Subscription(source, feedPicture, invalidate);
    this.activity = new Subscription(source, feedActivity, invalidate);
    this.transactions = new Subscription(source, feedTransactions, invalidate);
    this.trace = new Subscription(source, feedTrace, invalidate);
    this.request = new Subscription(source, feedRequest, invalidate);
  }

  get state() {
    return this.store.state;
  }

  get live() {
    return isLive(this.state, this.connection);
  }

  /** The kind that is chosen, or else shown. */
  get kind() {
    return (
      this.state.kind || this.picture.value?.kind || this.targets.usualKind(this.state) || "cpu"
    );
  }

  /** What the graph's weights count, if they are not sampled time. */
  get measure() {
    return this.targets.measureOf(this.picture.value?.kind);
  }

  /** The time that the graph covers. */
  get shownRange() {
    const range = (!this.state.request && fixedRange(this.state)) || this.picture.value?.range;
    return range?.end ? range : undefined;
  }

  /**
   * Selects other samples. A comparison with the median lasts only while it has a subject.
   * @param {Partial<State>} changes
   */
  choose(changes) {
    const { base, request, percentile } = { ...this.state, ...changes };
    const span = changes.span ?? (request === this.state.request ? this.state.span : "");
    const hasSubject = percentile || (request && !isTrace(request) && !span);
    this.store.go({
      zoom: "",
      ...changes,
      span,
      base: base === "median" && !hasSubject ? "" : base,
    });
  }

  togglePause() {
    const range = this.shownRange;
    if (this.live && range) this.store.go({ from: range.start, to: range.end });
    else if (this.state.request || this.state.percentile)
      this.choose({ from: 0, to: 0, request: "", percentile: 0 });
    else this.store.go({ from: 0, to: 0 });
  }

  /** Keeps what the graph shows now, to compare later selections with. */
  setBaseline() {
    const { pid, thread, idle, tag, name, kept, request, span, percentile, from, to } = this.state;
    const range = this.shownRange;
    const time = this.live && range ? { from: range.start, to: range.end } : { from, to };
    const kind = this.picture.value?.kind;
    if (kind)
      this.store.go({
        base: encodeState({
          kind,
          pid,
          thread,
          idle,
          tag,
          name,
          kept,
          request,
          span,
          percentile,
          ...time,
        }),
      });
  }

  /** Has the page drawn anew, once, before the next frame. */
  invalidate() {
    if (this.#scheduled) return;
    this.#scheduled = true;
    requestAnimationFrame(() => {
      this.#scheduled = false;
      this.render();
    });
  }

  render() {
    const { inverted, search } = this.state;
    const picture = this.picture.value;
    if (picture && picture.aggregate.shape.inverted !== inverted)
      picture.reshape({ ...picture.aggregate.shape, inverted });

    const searched = [search, picture?.aggregate, picture?.stretches.at(-1)];
    if (searched.some((each, i) => each !== this.#searched[i])) {
      this.#searched = searched;
      this.matches = search ? picture?.aggregate.match(search) : undefined;
      this.matchedWeight = (this.matches && picture?.weightThrough(this.matches)) ?? 0;
    }
    for (const view of this.views) view.render();
  }

  /** Starts and stops the feeds, by what the state now needs. */
  #follow() {
    const state = { ...this.state, kind: this.state.kind || this.targets.usualKind(this.state) };
    const listing = state.tab === "transactions";
    if (this.targets.list) {
      // A bridge may have been started again, or given a file in place of a target.
      const bridge = this.connection.hello.ticket;
      const median = state.base === "median" && [state.tag, state.pid, state.from, state.to];
      // Once the last target has left history, only what was kept can be shown.
      const hasData = this.targets.list.length > 0 || state.kept;
      this.picture.follow(
        state,
        (hasData || Boolean(state.request)) && [
          bridge,
          selectionOf(state),
          this.live && state.window,
          state.base,
          median,
          state.stacks,
        ],
      );
      this.activity.follow(state, [bridge, filterOf(state)]);
      this.transactions.follow(
        state,
        listing && hasData && [bridge, state.pid, state.tag, state.kept, state.from, state.to],
      );
      this.trace.follow(
        state,
        listing && /^([0-9a-f]{16}){1,2}$/.test(state.find) && [bridge, state.find],
      );
      this.request.follow(
        state,
        Boolean(state.request) && !isTrace(state.request) && [bridge, state.request],
      );
    }
    this.invalidate();
  }
}
