// The header: which samples, whether they are live, and the downloads.

import { knownKinds, PROFILE_KINDS } from "../model/kinds.js";
import { during, isTrace, selectionOf } from "../model/queries.js";
import { byId, element, onMenu, setChildren, setText } from "./dom.js";
import { count, counted, sentence, writerFor } from "./format.js";

/** @import { App } from "../app.js" */
/** @import { State } from "../model/state.js" */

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
const without = (list, item) => list.filter((each) => each !== item);

/** @param {string} tag */
const keyOf = (tag) => tag.slice(0, tag.indexOf(":"));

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

export class Header {
  #app;
  #target = byId("target", "select");
  #window = byId("window", "select");

  /** @param {App} app */
  constructor(app) {
    const { store } = app;
    this.#app = app;
    this.#target.onchange = () => this.#chooseTarget();
    this.#window.onchange = () => store.go({ window: Number(this.#window.value), from: 0, to: 0 });
    for (const tab of ["functions", "transactions"])
      byId(`tab-${tab}`).onclick = () => store.adjust({ tab });
    byId("pause").onclick = () => app.togglePause();
    byId("theme").onclick = () => app.theme.toggle();
    onMenu("threads", (menu) => this.#fillLater(menu, this.#threadItems()));
    onMenu("tags", (menu) => this.#fillLater(menu, this.#tagItems()));
    onMenu("download", (menu) => menu.replaceChildren(...this.#downloadItems(menu)));
  }

  render() {
    const { state, targets, picture, connection, live } = this.#app;
    const { file } = connection.hello;
    const list = targets.list ?? [];
    const only = list.length === 1 && [0, list[0].pid].includes(state.pid) ? list[0] : undefined;
    const { spread } = targets;
    /** @type {(pid: number, host: string) => string} */
    const valueOf = (pid, host) => (pid && spread ? `${pid} ${host}` : String(pid));
    const hosts = [...new Set(targets.chosen(state).map(({ host }) => host))];
    const chosen =
      hosts.length === 1 ? valueOf(only?.pid ?? state.pid, hosts[0]) : String(state.pid);
    const choices = list.map(({ pid, host, service, state }) => {
      const name = [service || "process", spread && host, pid].filter(Boolean).join(" · ");
      return [valueOf(pid, host), `${name}${state === "ended" && !file ? " (exited)" : ""}`];
    });
    if (spread) {
      const collator = new Intl.Collator(undefined, { numeric: true });
      choices.sort((a, b) => collator.compare(a[1], b[1]));
    }
    if (state.pid && hosts.length > 1) choices.unshift([chosen, `${state.pid} on every host`]);
    if (!only) choices.unshift(["0", list.length ? "All targets" : "No target"]);
    setChildren(this.#target, choices, ([value, label]) => element("option", { value }, label));
    this.#target.value = chosen;
    this.#target.title = only
      ? `${only.runtime}, ${only.sampler === "none" ? "not sampled" : `sampled by ${only.sampler}`}`
      : "";

    this.#renderKinds();
    for (const tab of ["functions", "transactions"])
      byId(`tab-${tab}`).ariaSelected = String(tab === state.tab);
    setText(byId("tab-functions"), state.base ? "Biggest changes" : "Functions");
    setText(
      byId("threads"),
      state.thread.length ? counted(state.thread.length, "thread") : "All threads",
    );
    this.#window.value = String(state.window);
    this.#window.hidden = Boolean(file) || state.kept;
    setText(byId("pause"), file ? "Show all" : live ? "Pause" : "Resume");
    byId("pause").hidden = Boolean(file) && !state.from && !state.request && !state.percentile;
    byId("download", "button").disabled = !picture.value;
    document.title = [file || only?.service, "Flametap"].filter(Boolean).join(" · ");
    this.#renderChips();
  }

  #renderKinds() {
    const { state, store, targets, kind } = this.#app;
    const kinds = knownKinds([...targets.kinds(state), kind]);
    setChildren(byId("kinds"), kinds, (each) => {
      const { label, title } = PROFILE_KINDS[each];
      const onclick = () => store.go({ kind: each });
      return element("button", { id: `kind-${each}`, title, onclick }, label);
    });
    for (const each of kinds) byId(`kind-${each}`).ariaPressed = String(each === kind);
    byId("kinds").hidden = Boolean(targets.foreign);
  }

  /** Among several hosts, a target is its pid and the tag of its host. */
  #chooseTarget() {
    const { state, targets } = this.#app;
    const [pid, ...host] = this.#target.value.split(" ");
    const tag = state.tag.filter((each) => !targets.spread || keyOf(each) !== "host");
    if (host.length) tag.push(`host:${host.join(" ")}`);
    this.#app.choose({ pid: Number(pid), tag, thread: [], request: "" });
  }

  #renderChips() {
    const { tag, name, kept, request, span, percentile, focus } = this.#app.state;
    /** @type {[string, string, Partial<State>][]} */
    const chips = [
      ["only", kept ? "kept" : "", { kept: false, request: "" }],
      ["name", name, { name: "", percentile: 0 }],
      ["slowest", percentile ? `${+(100 - percentile).toFixed(2)}%` : "", { percentile: 0 }],
      [
        isTrace(request) ? "trace" : "request",
        request.replace(/^-/, "").slice(0, 8),
        { request: "" },
      ],
      ["span", span.slice(0, 8), { span: "" }],
      ["focus", focus, { focus: "" }],
    ];
    for (const each of tag)
      chips.push([keyOf(each), each.slice(each.indexOf(":") + 1), { tag: without(tag, each) }]);

    setChildren(
      byId("chips"),
      chips.filter(([, value]) => value),
      ([key, value, undo]) =>
        element(
          "button",
          {
            className: "chip",
            title: `Remove ${key} ${value}`,
            onclick: () => this.#app.choose(undo),
          },
          element("small", {}, key),
          element("span", {}, value),
        ),
    );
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
