// The stage: the flame graphs, and what is written above and below them.

import { isTrace } from "../model/queries.js";
import { decodeState } from "../model/state.js";
import { BASELINE, ROOT, SUBJECT } from "../model/tree.js";
import { byId, element, onMenu, setChildren, setText } from "./dom.js";
import { Flame } from "./flame.js";
import {
  count,
  counted,
  duration,
  percent,
  sentence,
  signed,
  timeRange,
  writerFor,
} from "./format.js";
import { sceneOf } from "./scene.js";
import { KINDS, toCss } from "./theme.js";

/** @import { App } from "../app.js" */
/** @import { Picture } from "../model/picture.js" */
/** @import { State } from "../model/state.js" */
/** @import { Scene } from "./flame.js" */

/** A sampler takes a moment to start, which is not worth a word. */
const NEARLY_ALL = 0.995;

/** @type {Record<string, string>} */
const PER = { request: "per request", second: "per second", share: "as a share of all" };

/** @param {State} state */
function describe({ kept, request, span, percentile, name, tag, pid, thread }) {
  if (request && span) return "One span";
  if (request) return isTrace(request) ? "One trace" : "One request";

  const subject = percentile
    ? `The slowest ${+(100 - percentile).toFixed(2)}% of ${name || "all transactions"}`
    : name;
  const parts = [
    kept ? "Kept transactions" : "",
    subject,
    ...tag,
    pid ? `Process ${pid}` : "",
    thread.length ? counted(thread.length, "thread") : "",
  ];
  return parts.filter(Boolean).join(", ") || "All samples";
}

/**
 * @param {Picture} picture
 * @param {App["measure"]} measure
 */
function describeWeight({ weight, kind }, measure) {
  const amount = writerFor(measure)(weight);
  if (!measure) return `${amount} of ${kind === "cpu" ? "CPU" : kind} time`;
  if (kind === "exception" && weight === 1) return "1 exception";
  return `${amount} ${measure.unit === "count" ? "" : "of "}${measure.counted}`;
}

export class Stage {
  #app;
  #flame;
  #callers;
  /** The graph that was last used, and what it shows. */
  #active;
  /** @type {Scene | undefined} */
  #scene;
  #callersZoom = "";
  #subject = "";
  #search = byId("search", "input");
  #per = byId("per", "select");

  /** @param {App} app */
  constructor(app) {
    const { store, theme } = app;
    /** @type {(zoom: (path: string) => void, upward: boolean) => Flame} */
    const makeFlame = (zoom, upward) => {
      const select = () => {
        this.#active = flame;
        app.invalidate();
      };
      const flame = new Flame(
        byId(upward ? "callers" : "flame"),
        theme,
        { zoom, select, focus: () => this.focusSelected() },
        upward,
      );
      return flame;
    };

    this.#app = app;
    this.#active = this.#flame = makeFlame((zoom) => store.go({ zoom }), false);
    this.#callers = makeFlame((zoom) => (this.#callersZoom = zoom), true);
    this.#search.addEventListener("input", () => store.adjust({ search: this.#search.value }));
    this.#per.addEventListener("change", () => store.adjust({ per: this.#per.value }));
    byId("invert").onclick = () => store.go({ inverted: !app.state.inverted, zoom: "" });
    byId("baseline").onclick = () => app.setBaseline();
    byId("end-comparison").onclick = () => store.go({ base: "" });
    byId("widths").onclick = () => store.go({ before: !app.state.before, zoom: "" });
    byId("why").onclick = () => store.go({ base: "median", tab: "functions" });
    byId("focus").onclick = () => this.focusSelected();
    byId("unzoom").onclick = () => this.zoomOut();
    onMenu("notes", (menu) =>
      menu.replaceChildren(...this.#notes().map((note) => element("p", {}, note))),
    );
  }

  focusSelected() {
    const node = this.#active.selected;
    if (this.#scene && node !== ROOT)
      this.#app.store.go({ focus: this.#scene.tree.name(node), zoom: "" });
  }

  /** False if there was no zoom. */
  zoomOut() {
    const zoomed = Boolean(this.#app.state.zoom || this.#callersZoom);
    this.#callersZoom = "";
    this.#app.store.go({ zoom: "" });
    this.#app.invalidate();
    return zoomed;
  }

  render() {
    const { state, matches } = this.#app;
    const picture = this.#app.picture.value;

    if (document.activeElement !== this.#search) this.#search.value = state.search;
    byId("invert").ariaPressed = String(state.inverted);
    byId("invert").hidden = Boolean(state.focus);
    byId("why").hidden =
      !state.request || isTrace(state.request) || Boolean(state.span || state.base);
    byId("baseline").hidden = Boolean(state.base);
    setText(
      byId("matched"),
      picture && matches ? percent(this.#app.matchedWeight / picture.weight) : "",
    );
    this.#renderHeading(picture);
    this.#renderComparison(picture);
    this.#renderFooter(picture);
    this.#renderGraphs(picture?.weight ? picture : undefined);
    this.#renderDetails();
  }

  #notes() {
    return this.#app.picture.value?.notes.map(sentence) ?? [];
  }

  /** @param {Picture | undefined} picture */
  #renderGraphs(picture) {
    const app = this.#app;
    const focus = picture?.aggregate.shape.focus;
    const subject = JSON.stringify([focus, app.state.inverted, app.state.request, app.state.span]);
    const changed = subject !== this.#subject;

    if (changed) [this.#subject, this.#active, this.#callersZoom] = [subject, this.#flame, ""];
    for (const id of ["callers", "callers-title", "callees-title"]) byId(id).hidden = !focus;
    byId("graphs").classList.toggle("stale", app.picture.stale);

    for (const tree of picture ? [picture.aggregate.tree, picture.aggregate.callers] : [])
      tree.drawn = app.state.before && tree.total[BASELINE][ROOT] ? BASELINE : SUBJECT;

    const callees = picture && sceneOf(app, picture, picture.aggregate.tree, app.state.zoom);
    const callers =
      picture && focus
        ? sceneOf(app, picture, picture.aggregate.callers, this.#callersZoom)
        : undefined;
    this.#scene = this.#active === this.#flame ? callees : callers;
    this.#flame.show(callees);
    this.#callers.show(callers);
    if (changed) for (const flame of [this.#flame, this.#callers]) flame.rewind();
  }

  /** @param {Picture | undefined} picture */
  #renderHeading(picture) {
    const { state, request } = this.#app;
    const transaction = request.value?.transaction;
    const span = state.span
      ? transaction?.spans.find(({ spanId }) => spanId === state.span)
      : undefined;
    const subject = transaction
      ? `${transaction.name || "Transaction"}${span ? ` › ${span.name}` : ""} · ${duration((span ?? transaction).duration)}`
      : describe(state);
    setText(byId("title"), state.focus || subject);

    const parts = picture?.kind
      ? [
          picture.coverage ? describeWeight(picture, this.#app.measure) : "Not profiled",
          picture.coverage && picture.coverage < NEARLY_ALL
            ? `sampled for ${percent(picture.coverage)} of the time`
            : "",
          picture.transactions && (!state.request || isTrace(state.request))
            ? counted(picture.transactions, "transaction") +
              (picture.notProfiled ? `, ${count(picture.notProfiled)} of them not profiled` : "")
            : "",
          picture.range.end && !state.request && this.#app.targets.timed
            ? timeRange(picture.range)
            : "",
        ]
      : [];
    setText(byId("summary"), parts.filter(Boolean).join(" · ") || "\u00a0");
  }

  /** @param {Picture | undefined} picture */
  #renderComparison(picture) {
    const { base, per: wanted } = this.#app.state;
    byId("comparison").hidden = !base;
    this.#per.hidden = byId("widths").hidden = !picture?.baseline;
    byId("widths").ariaPressed = String(this.#app.state.before);
    if (!picture?.baseline)
      return setText(byId("compared"), this.#app.picture.error ? "" : "Comparing…");

    const { baseline } = picture;
    const { per, choices, factors } = picture.scale(wanted);
    const write = writerFor(this.#app.measure, per);
    const [now, before] = [SUBJECT, BASELINE].map(
      (side) => picture.aggregate.tree.total[side][ROOT] * factors[side],
    );
    const against =
      base === "median"
        ? counted(baseline.transactions, "median request")
        : `the baseline (${describe(decodeState(base))}, ${timeRange(baseline)})`;
    setText(
      byId("compared"),
      `${signed(now - before, write)}: ${write(now)} here, against ${write(before)} in ${against}`,
    );
    setChildren(this.#per, choices, (choice) => element("option", { value: choice }, PER[choice]));
    this.#per.value = per;
  }

  #renderDetails() {
    const node = this.#active.selected;
    const tip = node === ROOT ? undefined : this.#scene?.tipOf(node);
    byId("details").hidden = !tip;
    if (!tip) return;

    setText(byId("details-name"), tip.title);
    setText(byId("details-time"), tip.facts.map((fact) => fact.join(" ")).join(" · "));
    byId("unzoom").hidden = !this.#app.state.zoom && !this.#callersZoom;
  }

  /** @param {Picture | undefined} picture */
  #renderFooter(picture) {
    const { theme } = this.#app;
    const { frames = [], total = [] } = picture?.aggregate ?? {};
    const present = new Set(frames.map(({ kind }, frame) => total[SUBJECT][frame] > 0 && kind));
    const entries = picture?.baseline
      ? ["Less than the baseline", "The same", "More"].map((label, i) => ({
          label,
          color: theme.ofChange(i - 1),
        }))
      : Object.keys(KINDS)
          .filter((kind) => present.has(kind))
          .map((kind) => ({ label: KINDS[kind].label, color: theme.ofKind(kind) }));
    setChildren(byId("legend"), entries, ({ label, color }) => {
      const swatch = element("i");
      swatch.style.background = toCss(color);
      return element("li", {}, swatch, label);
    });

    const notes = this.#notes();
    byId("notes").hidden = !notes.length;
    setText(
      byId("notes"),
      notes.length > 1 ? `${notes.length} notes: ${notes.join(" ")}` : (notes[0] ?? ""),
    );
  }
}
