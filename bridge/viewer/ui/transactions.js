// The transactions: each name with the histogram of its durations, and the list.

import { MOST_TRANSACTIONS } from "../model/feeds.js";
import { requestKey, traceKey } from "../model/queries.js";
import { byId } from "./dom.js";
import { count, counted, dayOf, duration, timeOfDay } from "./format.js";
import { Table } from "./table.js";

/** @import { App } from "../app.js" */
/** @import { Transaction } from "../wire/messages.js" */
/** @import { Contents } from "./table.js" */

const MOST_NAMES = 50;
const MOST_ROWS = 100;
const BINS = 20;
const SVG = "http://www.w3.org/2000/svg";

/**
 * Durations go by their logarithm, and counts by their root, so that a thin tail still shows.
 * @param {number[]} durations
 * @param {number} shortest of all names, which so share one axis
 * @param {number} longest
 */
function histogram(durations, shortest, longest) {
  const bins = Array(BINS).fill(0);
  for (const each of durations) {
    const place = Math.log(Math.max(each / shortest, 1)) / Math.log(longest / shortest) || 0;
    bins[Math.min(Math.floor(place * BINS), BINS - 1)]++;
  }

  const fullest = Math.max(...bins);
  const bars = bins.map(
    (size, i) => `M${i} 1h.8v-${size && Math.max(Math.sqrt(size / fullest), 0.12)}h-.8z`,
  );
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", `0 0 ${BINS} 1`);
  svg.setAttribute("preserveAspectRatio", "none");
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", bars.join(""));
  return svg;
}

/** @type {(sorted: number[], share: number) => number} */
const quantile = (sorted, share) =>
  sorted[Math.min(Math.floor(sorted.length * share), sorted.length - 1)];

/**
 * An SDK's status may be any text, or none, whether or not it failed.
 * @param {Transaction} transaction
 */
function statusCell({ status, failed }) {
  if (!failed) return { content: status, style: "muted", title: status };
  return {
    content: status || "failed",
    style: "more failed",
    title: status && `Failed: ${status}`,
  };
}

export class Transactions {
  #app;
  #names;
  #list;
  #find = byId("find", "input");
  #kept = byId("kept", "button");
  #slowest = byId("slowest", "button");

  /** @param {App} app */
  constructor(app) {
    const { store } = app;
    this.#app = app;
    this.#names = new Table(byId("name-table"), (name) =>
      app.choose({ name: name === app.state.name ? "" : name, request: "", percentile: 0 }),
    );
    this.#list = new Table(
      byId("transaction-table"),
      (request) =>
        app.choose({ request: request === app.state.request ? "" : request, percentile: 0 }),
      (sort) => store.adjust({ sort }),
    );
    this.#find.addEventListener("input", () =>
      store.adjust({ find: this.#find.value.trim().toLowerCase() }),
    );
    this.#kept.addEventListener("click", () =>
      app.choose({ kept: !app.state.kept, request: "", from: 0, to: 0, tab: "transactions" }),
    );
    this.#slowest.addEventListener("click", () =>
      app.choose({ request: "", percentile: 99, base: "median", tab: "functions" }),
    );
  }

  render() {
    const { state, transactions, trace } = this.#app;
    byId("transactions").hidden = state.tab !== "transactions";
    if (byId("transactions").hidden) return;

    const all = transactions.value ?? [];
    const causes = [state, transactions.stale, transactions.error, trace.value];
    if (document.activeElement !== this.#find) this.#find.value = state.find;
    this.#kept.ariaPressed = String(state.kept);
    this.#slowest.hidden = !state.name || state.kept;
    this.#names.render(causes, all, () => this.#byName(all));
    this.#list.render(causes, all, () => this.#oneByOne(all));
  }

  /**
   * @param {Transaction[]} all
   * @returns {Contents}
   */
  #byName(all) {
    /** @type {Map<string, number[]>} */
    const byName = new Map();
    for (const { name, duration } of all) {
      if (!byName.get(name)?.push(duration)) byName.set(name, [duration]);
    }

    const shortest = Math.max(Math.min(...all.map((each) => each.duration)), 1);
    const longest = Math.max(...all.map((each) => each.duration));
    const commonest = [...byName].sort((a, b) => b[1].length - a[1].length).slice(0, MOST_NAMES);
    for (const [, durations] of commonest) durations.sort((a, b) => a - b);

    const rows = commonest
      .sort(([a], [b]) => a.localeCompare(b))
      .map(([name, durations]) => ({
        key: name,
        current: !!name && name === this.#app.state.name,
        cells: [
          { content: name || "(no name)", title: name },
          { content: count(durations.length), style: "muted" },
          {
            content: histogram(durations, shortest, longest),
            title: `${duration(shortest)} to ${duration(longest)}, on a log scale`,
          },
          { content: duration(quantile(durations, 0.5)) },
          { content: duration(quantile(durations, 0.99)) },
        ],
      }));
    const columns = [
      { title: "Name" },
      { title: "Count", style: "narrow" },
      { title: "Latency", style: "chart" },
      { title: "Median", style: "number" },
      { title: "p99", style: "number" },
    ];
    return { columns, rows, remark: "" };
  }

  /**
   * @param {Transaction[]} all
   * @returns {Contents}
   */
  #oneByOne(all) {
    const { name, find, kept, sort, request } = this.#app.state;
    const found = this.#app.trace.value?.length
      ? this.#app.trace.value
      : all.filter((each) =>
          find ? requestKey(each).includes(find) : !name || each.name === name,
        );
    const sorted = sort === "duration" ? [...found].sort((a, b) => b.duration - a.duration) : found;
    const shown = sorted.slice(0, MOST_ROWS);
    const longest = Math.max(...shown.map((each) => each.duration));

    const { spread } = this.#app.targets;
    const mixed = spread || [...all, ...shown].some(({ service }) => service !== shown[0]?.service);
    const rows = shown.map((each) => ({
      key: requestKey(each),
      current: requestKey(each) === request,
      cells: [
        {
          content: `${mixed ? `${each.service}: ` : ""}${each.name || "(no name)"}`,
          style: each.notProfiled ? "unprofiled" : "",
          title: [
            each.name,
            each.notProfiled && "Not profiled: it ran in a rest",
            spread && each.host,
            each.traceId,
          ]
            .filter(Boolean)
            .join("\n"),
        },
        statusCell(each),
        { content: (kept && dayOf(each.start)) || timeOfDay(each.start), style: "muted" },
        { content: duration(each.duration), share: each.duration / longest },
      ],
    }));
    if (found === this.#app.trace.value && found.length > 1 && found[0].traceId === find) {
      rows.unshift({
        key: traceKey(find),
        current: traceKey(find) === request,
        cells: [
          { content: `The whole trace: ${counted(found.length, "transaction")}`, title: find },
          ...Array(3).fill({ content: "" }),
        ],
      });
    }
    const columns = [
      { title: "Transaction" },
      { title: "Status", style: "narrow" },
      { title: "Time", style: "number", order: "recent" },
      { title: "Duration", style: "wide", order: "duration" },
    ];
    return { columns, rows, order: sort, remark: this.#remark(all.length, found.length) };
  }

  /**
   * @param {number} known
   * @param {number} found
   */
  #remark(known, found) {
    const { state, transactions, targets, connection } = this.#app;
    if (transactions.error) return transactions.error;
    if (!state.kept && !state.find && targets.list?.some(({ requests }) => requests === "some"))
      return "A bridge sent only some of its transactions, so counts and percentiles are of those. Give its fleet sink transactions=all.";
    if (known === MOST_TRANSACTIONS)
      return `This list is drawn from the latest ${count(known)}. Select a range for earlier ones.`;
    if (found > MOST_ROWS) return `${counted(found - MOST_ROWS, "more transaction")}.`;
    if (found) return "";
    if (!state.kept && targets.list?.length === 0 && targets.former.length)
      return "None is left in history. Press Kept for those that outlived it.";
    if (transactions.stale) return "";
    if (state.find) return "No transaction has that id.";
    if (state.kept)
      return "No kept transaction in this selection. The bridge's --keep chooses them as they end: by default, the slow and the failed.";
    if (targets.list?.some(({ requests, labels }) => requests !== "off" || labels.has("sdk")))
      return "No transaction in this selection.";
    return connection.hello.file
      ? "This file has no transactions. Record with --requests to keep them."
      : "No transactions. An SDK marks them, and with --requests each ASP.NET request becomes one.";
  }
}
