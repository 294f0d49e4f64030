// The timeline: activity over all of history, with its losses, gaps, rests and pauses, and the selected range.

import { PROFILE_KINDS } from "../model/kinds.js";
import { fixedRange } from "../model/queries.js";
import { raiserFor, restsOf } from "../model/sampled.js";
import { beginDrawing, byId } from "./dom.js";
import { count, duration, percent, roundStep, timeOfDay, timeRange, writerFor } from "./format.js";
import { hideTip, showTip } from "./tooltip.js";

/** @import { App } from "../app.js" */
/** @import { Activity, Bar } from "../model/feeds.js" */
/** @import { Range } from "../wire/messages.js" */
/** @typedef {Range & { label: string }} Gap */

const AXIS = 18;
const HEADROOM = 10;
const LABEL_DISTANCE = 110;
const PAUSE_MARK = 4;
const GRIP = 6;
const SHORTEST_DRAG = 3;
const SHORTEST_LIVE_SPAN = 30_000;
const KEY_STEPS = 50;
const CLOCK_STEPS = [10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600].map(
  (seconds) => 1000 * seconds,
);

export class Timeline {
  #app;
  #canvas = byId("timeline", "canvas");
  /**
   * The time across the canvas. It stands still during a drag.
   * @type {Range}
   */
  #span = { start: 0, end: 1 };
  #width = 1;
  /** @type {{ anchor: number, from: number, range?: Range } | undefined} */
  #drag;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    new ResizeObserver(() => this.render()).observe(this.#canvas);
    this.#canvas.addEventListener("pointerdown", (event) => this.#grab(event));
    this.#canvas.addEventListener("pointermove", (event) => this.#move(event));
    this.#canvas.addEventListener("lostpointercapture", () => this.#release());
    this.#canvas.addEventListener("pointerleave", hideTip);
    this.#canvas.addEventListener("keydown", (event) => this.#press(event));
  }

  render() {
    this.#canvas.hidden = !this.#app.targets.timed;
    if (this.#canvas.hidden) return;

    const { targets, connection, activity, theme } = this.#app;
    const { context, width, height } = beginDrawing(this.#canvas);
    const { start, end } = targets.history;
    const floor = height - AXIS;
    if (!end || !width) return;

    const growing = !connection.hello.file && targets.running;
    if (!this.#drag)
      this.#span = { start: growing ? Math.min(start, end - SHORTEST_LIVE_SPAN) : start, end };
    this.#width = width;
    context.font = `11px ${theme.get("sans")}`;
    this.#drawAxis(context, height);
    this.#drawGaps(context, floor);

    const selected = this.#drag?.range ?? this.#app.shownRange;
    const [left, right] = [this.#x(selected?.start ?? start), this.#x(selected?.end ?? end)];
    context.fillStyle = theme.get("accent");
    context.globalAlpha = 0.08;
    context.fillRect(left, 0, right - left, floor);
    context.globalAlpha = 1;
    if (activity.value)
      this.#drawBars(context, activity.value, floor, [
        left,
        this.#app.live && !this.#drag ? width : right,
      ]);
    if (activity.value) this.#drawPauses(context, activity.value, floor);
    if (this.#drag?.range || !this.#app.live) {
      context.fillStyle = theme.get("accent");
      for (const x of [left, right]) {
        context.fillRect(Math.round(x) - 1, 0, 2, floor);
        context.fillRect(Math.round(x) - 3, floor / 2 - 8, 6, 16);
      }
    }
  }

  /** @param {number} time */
  #x(time) {
    return ((time - this.#span.start) / (this.#span.end - this.#span.start)) * this.#width;
  }

  /** @param {number} x */
  #time(x) {
    return this.#span.start + (x / this.#width) * (this.#span.end - this.#span.start);
  }

  /** @returns {Gap[]} */
  #gaps() {
    const targets = this.#app.targets.chosen(this.#app.state);
    const gaps = targets.flatMap(({ untraced }) =>
      untraced.map((rest) => ({ ...rest, label: "Requests not traced" })),
    );
    const activity = this.#app.activity.value;
    if (activity) {
      const label = `${PROFILE_KINDS[activity.kind]?.label ?? activity.kind}: not profiled`;
      gaps.unshift(...restsOf(activity).map((rest) => ({ ...rest, label })));
    }
    let covered = this.#span.start;

    const histories = targets.map(({ history }) => history).sort((a, b) => a.start - b.start);
    for (const { start, end } of [...histories, { start: this.#span.end, end: Infinity }]) {
      if (start > covered + 1) gaps.push({ start: covered, end: start, label: "Not profiled" });
      covered = Math.max(covered, end);
    }
    return gaps;
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} height
   */
  #drawAxis(context, height) {
    const { start, end } = this.#span;
    const least = ((end - start) * LABEL_DISTANCE) / this.#width;
    const step =
      (least > 5000 && CLOCK_STEPS.find((each) => each >= least)) || roundStep(Math.max(least, 1));
    const digits = Math.max(3 - Math.floor(Math.log10(step)), 0);

    for (let time = Math.ceil(start / step) * step; time < end; time += step) {
      const x = Math.round(this.#x(time));
      context.fillStyle = this.#app.theme.get("line");
      context.fillRect(x, 0, 1, height);
      context.fillStyle = this.#app.theme.get("muted");
      if (x + LABEL_DISTANCE / 2 < this.#width)
        context.fillText(timeOfDay(time, digits), x + 5, height - AXIS / 2 + 1);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} floor
   */
  #drawGaps(context, floor) {
    /** @type {number[][]} */
    const labelled = [];
    for (const { start, end, label } of this.#gaps()) {
      const [left, right] = [this.#x(start), this.#x(end)];
      context.save();
      context.beginPath();
      context.rect(left, 0, right - left, floor);
      context.clip();
      context.beginPath();
      for (let x = left - floor; x < right; x += 8) {
        context.moveTo(x, floor);
        context.lineTo(x + floor, 0);
      }
      context.strokeStyle = this.#app.theme.get("idle");
      context.stroke();
      context.textAlign = "center";
      context.fillStyle = this.#app.theme.get("muted");
      const { width } = context.measureText(label);
      const [from, to] = [(left + right - width) / 2 - 4, (left + right + width) / 2 + 4];
      if (right - left > 1.2 * width && labelled.every(([a, b]) => b <= from || to <= a)) {
        labelled.push([from, to]);
        context.clearRect(from, floor / 2 - 8, to - from, 16);
        context.fillText(label, (left + right) / 2, floor / 2);
      }
      context.restore();
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Activity} activity
   * @param {number} floor
   * @param {number[]} selected its left and its right
   */
  #drawBars(context, activity, floor, selected) {
    const { bars, step } = activity;
    const raise = raiserFor(activity);
    const [inside, outside, lost] = ["bars", "idle", "bad"].map((name) =>
      this.#app.theme.get(name),
    );
    const tallest = Math.max(1, ...[...bars.values()].map(raise));
    const width = this.#x(this.#span.start + step);

    for (const [time, bar] of bars) {
      const x = this.#x(time);
      const [left, right] = [Math.round(x), Math.round(x + width)];
      const tall = Math.ceil((raise(bar) / tallest) * (floor - HEADROOM));
      context.fillStyle = right > selected[0] && left < selected[1] ? inside : outside;
      context.fillRect(left, floor - tall, right - left - (width > 4 ? 1 : 0), tall);
      context.fillStyle = lost;
      if (bar.losses) context.fillRect(left, 0, Math.max(right - left, 2), 4);
    }
  }

  /**
   * A mark is as tall as the share of its bar that the pauses took, but never too short to see.
   * @param {CanvasRenderingContext2D} context
   * @param {Activity} activity
   * @param {number} floor
   */
  #drawPauses(context, { bars, step }, floor) {
    const width = Math.max(Math.min(this.#x(this.#span.start + step) - 1, PAUSE_MARK), 2);
    const paused = [...bars].filter(([, bar]) => bar.paused);
    context.fillStyle = this.#app.theme.get("paused");
    for (const [time, bar] of paused) {
      const share = Math.min(bar.paused / 1e6 / step, 1);
      const tall = PAUSE_MARK + Math.round(share * (floor - HEADROOM - PAUSE_MARK));
      context.fillRect(Math.round(this.#x(time)), floor - tall, width, tall);
    }
    if (!paused.length) return;
    context.fillRect(6, 6, PAUSE_MARK, 9);
    context.fillText("GC pauses", 9 + PAUSE_MARK, 11);
  }

  /** @param {PointerEvent} event */
  #grab(event) {
    if (event.button || !this.#app.targets.history.end) return;
    this.#drag = {
      anchor: this.#oppositeEdge(event.offsetX) ?? this.#time(event.offsetX),
      from: event.offsetX,
    };
    this.#canvas.setPointerCapture(event.pointerId);
  }

  /**
   * If `x` is on an edge of the fixed range, the time of its other edge.
   * @param {number} x
   */
  #oppositeEdge(x) {
    const range = fixedRange(this.#app.state);
    if (range && Math.abs(x - this.#x(range.start)) < GRIP) return range.end;
    return range && Math.abs(x - this.#x(range.end)) < GRIP ? range.start : undefined;
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const drag = this.#drag;
    const time = this.#time(event.offsetX);
    if (drag && (drag.range || Math.abs(event.offsetX - drag.from) >= SHORTEST_DRAG)) {
      const range = (drag.range = {
        start: Math.min(drag.anchor, time),
        end: Math.max(drag.anchor, time),
      });
      showTip(event, {
        title: timeRange(range),
        facts: [["Length", duration(1e6 * (range.end - range.start))]],
      });
      this.render();
      return;
    }

    const activity = this.#app.activity.value;
    if (!activity) return;
    const bar = activity.bars.get(Math.floor(time / activity.step) * activity.step);
    const facts = bar ? this.#factsOf(activity, bar) : [];
    const gap = this.#gaps().find(({ start, end }) => start <= time && time < end);
    showTip(event, { title: timeOfDay(time, 1), detail: gap?.label, facts });
    this.#canvas.style.cursor = this.#oppositeEdge(event.offsetX) ? "ew-resize" : "";
  }

  /**
   * @param {Activity} activity
   * @param {Bar} bar
   */
  #factsOf({ kind }, { weight, losses, paused, asked, sampled }) {
    const measure = this.#app.targets.measureOf(kind);
    const facts = [];
    if (sampled && measure) facts.push([measure.counted, writerFor(measure)(weight)]);
    else if (sampled)
      facts.push([
        kind === "wall" ? "Threads" : "CPUs in use",
        (weight / 1e6 / sampled).toFixed(2),
      ]);
    if (sampled && sampled < 0.99 * asked) facts.push(["Sampled", percent(sampled / asked)]);
    if (paused) facts.push(["GC pauses", duration(paused)]);
    if (losses) facts.push(["Lost", `${count(losses)}; select this time to see what`]);
    return facts;
  }

  #release() {
    const range = this.#drag?.range;
    this.#drag = undefined;
    hideTip();
    if (range) this.#select(range);
    else this.#app.store.go({ from: 0, to: 0 });
  }

  /** @param {Range} range */
  #select({ start, end }) {
    const { history } = this.#app.targets;
    const from = Math.round(Math.max(start, history.start));
    const to = Math.round(Math.min(end, history.end));
    if (from < to) this.#app.choose({ from, to, request: "", zoom: this.#app.state.zoom });
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const range = this.#app.shownRange;
    const step = (this.#span.end - this.#span.start) / KEY_STEPS;
    /** @type {Record<string, number[] | undefined>} */
    const moves = { ArrowLeft: [-1, -1], ArrowRight: [1, 1], ArrowUp: [-1, 1], ArrowDown: [1, -1] };
    const move = moves[event.key];
    if (range && move && !event.altKey)
      this.#select({ start: range.start + move[0] * step, end: range.end + move[1] * step });
  }
}
