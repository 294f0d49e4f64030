// The header: which samples, and whether they are live.

import { knownKinds, PROFILE_KINDS } from "../model/kinds.js";
import { isTrace } from "../model/queries.js";
import { byId, element, setChildren, setText } from "./dom.js";
import { counted } from "./format.js";
import { keyOf, Menus, without } from "./menus.js";

/** @import { App } from "../app.js" */
/** @import { State } from "../model/state.js" */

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
    new Menus(app);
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
}
