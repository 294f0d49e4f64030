// The table of top functions, or in a comparison that of the biggest changes; and the same for types.

import { isType } from "../model/aggregate.js";
import { BASELINE, SUBJECT } from "../model/tree.js";
import { byId } from "./dom.js";
import { count, percent, signed, writerFor } from "./format.js";
import { Table } from "./table.js";

/** @import { App } from "../app.js" */
/** @import { Picture } from "../model/picture.js" */
/** @import { Cell, Contents } from "./table.js" */

const MOST_ROWS = 100;

export class Functions {
  #app;
  #table;
  #types;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    /** @param {string} name */
    const focus = (name) => app.store.go({ focus: name === app.state.focus ? "" : name, zoom: "" });
    this.#table = new Table(byId("function-table"), focus, (order) => app.store.adjust({ order }));
    this.#types = new Table(byId("type-table"), focus);
  }

  render() {
    const { tab, search, order, per, focus } = this.#app.state;
    const picture = this.#app.picture.value;
    byId("functions").hidden = tab === "transactions";
    if (byId("functions").hidden) return;

    for (const table of [this.#table, this.#types]) {
      table.render([picture, search, order, per, focus], picture?.stretches.at(-1), () => {
        const types = table === this.#types;
        if (!picture) return { columns: [], rows: [], remark: "" };
        return picture.baseline ? this.#changes(picture, types) : this.#top(picture, types);
      });
    }
  }

  /**
   * @param {Picture} picture
   * @param {boolean} types
   */
  #top({ aggregate, weight }, types) {
    const self = aggregate.self[SUBJECT];
    const total = aggregate.total[SUBJECT];
    const key = types || this.#app.state.order === "total" ? total : self;
    /** @type {(time: number) => Cell} */
    const cell = (time) => ({
      content: writerFor(this.#app.measure)(time),
      title: percent(time / weight),
      share: time / weight,
    });
    const columns = [
      { title: "Self", style: "number", order: "self" },
      { title: "Total", style: "number", order: "total" },
    ];

    return this.#list(
      types,
      columns,
      (frame) => total[frame] && key[frame] + total[frame] / weight,
      (frame) => [cell(self[frame]), cell(total[frame])],
    );
  }

  /**
   * @param {Picture} picture
   * @param {boolean} types
   */
  #changes(picture, types) {
    const { self, total } = picture.aggregate;
    const { per, factors } = picture.scale(this.#app.state.per);
    const write = writerFor(this.#app.measure, per);
    const key = types || this.#app.state.order === "total" ? total : self;

    /** @type {(times: number[][], frame: number) => number[]} */
    const sides = (times, frame) =>
      [SUBJECT, BASELINE].map((side) => times[side][frame] * factors[side]);
    /** @type {(times: number[]) => Cell} */
    const cell = ([now, before]) => ({
      content: signed(now - before, write),
      style: now === before ? "muted" : now > before ? "more" : "less",
      title: `${write(before)} in the baseline, ${write(now)} here`,
    });
    const columns = [
      { title: "Δ Self", style: "wide", order: "self" },
      { title: "Δ Total", style: "wide", order: "total" },
    ];

    return this.#list(
      types,
      columns,
      (frame) => Math.abs(sides(key, frame).reduce((now, before) => now - before)),
      (frame) => [cell(sides(self, frame)), cell(sides(total, frame))],
    );
  }

  /**
   * @param {boolean} types they stand in place of functions, and have only the last column
   * @param {Contents["columns"]} columns
   * @param {(frame: number) => number} rank 0 for a function to leave out
   * @param {(frame: number) => Cell[]} cellsOf
   * @returns {Contents}
   */
  #list(types, columns, rank, cellsOf) {
    const { state, matches, picture } = this.#app;
    const frames = picture.value?.aggregate.frames ?? [];
    const ranks = frames.map((each, frame) =>
      isType(each) === types && (!matches || matches[frame]) ? rank(frame) : 0,
    );
    const first = types ? -1 : 0;
    const ranked = [...ranks.keys()]
      .filter((frame) => ranks[frame] > 0)
      .sort((a, b) => ranks[b] - ranks[a]);
    const rows = ranked.slice(0, MOST_ROWS).map((frame) => {
      const { name } = frames[frame];
      const title = `${name}\nClick for ${types ? "where it comes from" : "its callers and callees"}.`;
      return {
        key: name,
        current: name === state.focus,
        cells: [{ content: name, style: "function", title }, ...cellsOf(frame).slice(first)],
      };
    });

    let remark = "";
    if (ranked.length > MOST_ROWS)
      remark = `${count(ranked.length - MOST_ROWS)} more. Search to find them.`;
    if (types) return { columns: [{ title: "Type" }, { ...columns[1], order: "" }], rows, remark };
    if (!rows.length && matches) remark = "No function matches the search.";
    return { columns: [{ title: "Function" }, ...columns], rows, order: state.order, remark };
  }
}
