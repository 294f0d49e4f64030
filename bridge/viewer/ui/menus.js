// The header's menus: threads, tags and downloads. Each is filled as it opens.

import { during, selectionOf } from "../model/queries.js";
import { byId, element, onMenu } from "./dom.js";
import { count, sentence, writerFor } from "./format.js";

/** @import { App } from "../app.js" */

const MOST_CHOICES = 200;
const MOST_VALUES = 20;

/** @type {Record<string, string>} */
const FORMATS = {
  folded: "Folded stacks",
  speedscope: "speedscope",
  top: "Top functions",
  flametap: "Recording, for flametap view",
  svg: "Flame graph",
  dot: "Call graph, for Graphviz",
  pprof: "pprof",
  otlp: "OpenTelemetry",
  sentry: "Sentry, one transaction",
  "sentry-chunk": "Sentry, continuous",
};

/** @type {(list: string[], item: string) => string[]} */
export const without = (list, item) => list.filter((each) => each !== item);

/** @param {string} tag */
export const keyOf = (tag) => tag.slice(0, tag.indexOf(":"));

/**
 * @param {string} label
 * @param {string} remark
 * @param {{ value?: string, checked: boolean, onchange: () => void }} box
 */
function checkItem(label, remark, box) {
  const input = Object.assign(element("input"), { type: "checkbox" }, box);
  return element(
    "label",
    { className: "item" },
    input,
    element("span", {}, label),
    element("small", {}, remark),
  );
}

/** @param {unknown} error */
const complaint = (error) =>
  element("p", {}, sentence(error instanceof Error ? error.message : String(error)));

export class Menus {
  #app;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    onMenu("threads", (menu) => this.#fillLater(menu, this.#threadItems()));
    onMenu("tags", (menu) => this.#fillLater(menu, this.#tagItems()));
    onMenu("download", (menu) => menu.replaceChildren(...this.#downloadItems(menu)));
  }

  /**
   * @param {HTMLElement} menu
   * @param {Promise<Node[]>} items
   */
  async #fillLater(menu, items) {
    menu.replaceChildren(element("p", {}, "Loading…"));
    menu.replaceChildren(...(await items.catch((error) => [complaint(error)])));
  }

  /** What the graph shows, as one query. */
  #shownQuery() {
    const { state, picture, live, shownRange } = this.#app;
    return {
      ...selectionOf(state),
      kind: picture.value?.kind,
      ...(live && shownRange && during(shownRange)),
    };
  }

  async #threadItems() {
    const { connection, store } = this.#app;
    const { profile } = await connection.ask("get", {
      ...this.#shownQuery(),
      thread: [],
      max_stacks: 1000,
    });
    // A filter names a thread by its id alone, which each host gives out for itself.
    const mixed = new Set(profile.threads.filter(({ id }) => id).map(({ host }) => host)).size > 1;
    const times = new Map(store.state.thread.map((id) => [id, { name: "", time: 0 }]));
    profile.thread.forEach((position, row) => {
      const { id, name } = profile.threads[position];
      if (id && !mixed)
        times.set(String(id), {
          name,
          time: (times.get(String(id))?.time ?? 0) + profile.weight[row],
        });
    });

    const busiest = [...times].sort((a, b) => b[1].time - a[1].time).slice(0, MOST_CHOICES);
    const items = busiest.map(([id, { name, time }]) =>
      checkItem(`${name || "Thread"} · ${id}`, writerFor(this.#app.measure)(time), {
        checked: store.state.thread.includes(id),
        onchange() {
          const { thread } = store.state;
          store.go({ thread: thread.includes(id) ? without(thread, id) : [...thread, id] });
        },
      }),
    );
    const idle = checkItem("Show idle threads of pools", "", {
      checked: store.state.idle,
      onchange: () => store.go({ idle: !store.state.idle }),
    });
    const excuse = mixed
      ? "These threads are on several hosts. Choose a target or a host first."
      : "No thread has samples in this selection.";
    return [
      ...(profile.kind === "wall" ? [idle] : []),
      ...(items.length ? items : [element("p", {}, excuse)]),
    ];
  }

  /** Each key with its values, and how many of the latest transactions or of the targets have each. */
  async #tagItems() {
    const { connection, targets, state } = this.#app;
    const { transactions } = await connection.ask("list_transactions", {
      pid: state.pid,
      kept: state.kept,
      limit: 5000,
    });
    /** @type {Map<string, Map<string, number>>} */
    const keys = new Map();
    for (const tags of [
      ...transactions.map(({ tags }) => tags),
      ...(targets.list ?? []).map(({ labels }) => labels),
    ]) {
      for (const [key, value] of tags) {
        const values = keys.get(key) ?? new Map();
        keys.set(key, values.set(value, (values.get(value) ?? 0) + 1));
      }
    }

    return [...keys].slice(0, MOST_CHOICES).flatMap(([key, values]) => {
      const commonest = [...values].sort((a, b) => b[1] - a[1]).slice(0, MOST_VALUES);
      const items = commonest.map(([value, uses]) => {
        const tag = `${key}:${value}`;
        return checkItem(value, count(uses), {
          value: tag,
          checked: state.tag.includes(tag),
          onchange: () => this.#toggleTag(tag),
        });
      });
      return [element("h3", {}, key), ...items];
    });
  }

  /**
   * All chosen tags must hold, so one value of a key replaces another.
   * @param {string} chosen
   */
  #toggleTag(chosen) {
    const before = this.#app.state.tag;
    const tag = before.filter((each) => keyOf(each) !== keyOf(chosen));
    if (!before.includes(chosen)) tag.push(chosen);
    this.#app.choose({ tag, request: "" });
    for (const box of byId("tags-menu").querySelectorAll("input"))
      box.checked = tag.includes(box.value);
  }

  /** @param {HTMLElement} menu */
  #downloadItems(menu) {
    const { connection } = this.#app;
    return connection.hello.formats.map(({ name, extension }) => {
      const onclick = async () => {
        try {
          const href = URL.createObjectURL(await connection.download(this.#shownQuery(), name));
          const stamp = new Date(this.#app.shownRange?.end ?? 0)
            .toISOString()
            .replace(/[-:]|\.\d+/g, "");
          element("a", { href, download: `profile-${stamp}${extension}` }).click();
          setTimeout(() => URL.revokeObjectURL(href), 60_000);
          menu.hidePopover();
        } catch (error) {
          menu.append(complaint(error));
        }
      };
      return element(
        "button",
        { className: "item", onclick },
        element("span", {}, FORMATS[name] ?? name),
        element("small", {}, extension),
      );
    });
  }
}
