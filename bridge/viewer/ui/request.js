// One request: its facts, and the chart of its threads and awaits.

import { PROFILE_KINDS } from "../model/kinds.js";
import { lanesOf } from "../model/lanes.js";
import { endOf } from "../model/queries.js";
import { beginDrawing, byId, element, setChildren } from "./dom.js";
import { dayOf, duration, roundStep, shorten, timeOfDay, writerFor } from "./format.js";
import { toCss } from "./theme.js";
import { hideTip, showTip } from "./tooltip.js";

/** @import { App } from "../app.js" */
/** @import { Request } from "../model/feeds.js" */
/** @import { Lane } from "../model/lanes.js" */

const AXIS = 18;
const LANE = 20;
const GUTTER = 160;
const LABEL_DISTANCE = 90;
const MOST_LANES = 200;
const CALLERS_SHOWN = 5;

export class RequestChart {
  #app;
  #canvas = /** @type {HTMLCanvasElement} */ (byId("lanes").firstElementChild);
  /** @type {Request | undefined} */
  #request;
  /** @type {Lane[]} */
  #lanes = [];

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
    new ResizeObserver(() => this.#draw()).observe(this.#canvas);
    this.#canvas.addEventListener("pointermove", (event) => this.#hover(event));
    this.#canvas.addEventListener("pointerleave", hideTip);
    this.#canvas.addEventListener("click", (event) => {
      const span = this.#find(event).block?.span;
      if (span) app.choose({ span: span === app.state.span ? "" : span });
    });
    this.#canvas.addEventListener("keydown", (event) => this.#press(event));
  }

  render() {
    const request = this.#app.request.value;
    byId("request").hidden = !request;
    if (request !== this.#request)
      this.#lanes = request ? lanesOf(request).slice(0, MOST_LANES) : [];
    this.#request = request;
    if (!request) return;

    const { targets } = this.#app;
    const { transaction } = request;
    const { start, status, failed, kept, traceId, tags, incomplete, service, host, pid } =
      transaction;
    const target = targets.of(transaction);
    const gone = !target || targets.former.includes(target);
    const timeless = kept && (gone || endOf(transaction) <= target.history.start);
    const facts = [
      ["Began", `${dayOf(start)} ${timeOfDay(start, 3)}`.trim()],
      ["Status", failed && status ? `${status} (failed)` : failed ? "failed" : status],
      ["Trace", traceId],
      ...tags,
    ];
    if (targets.spread) facts.unshift(["Service", service], ["Host", host]);
    else if (gone || targets.list?.length !== 1)
      facts.unshift(["Process", `${service} ${pid}${gone ? " (exited)" : ""}`]);
    if (kept) facts.push(["Kept", timeless ? "beyond history, without the order of time" : "yes"]);
    for (const [kind, weight] of request.totals)
      facts.push([PROFILE_KINDS[kind].label, writerFor(PROFILE_KINDS[kind].measure)(weight)]);
    if (transaction.notProfiled) facts.push(["Not profiled", "it ran in a rest"]);
    if (incomplete) facts.push(["Incomplete", "part of it was not traced"]);
    setChildren(
      byId("facts"),
      facts.filter(([, value]) => value),
      ([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value)),
    );
    byId("lanes").hidden = timeless;
    this.#canvas.style.height = `${AXIS + LANE * this.#lanes.length}px`;
    this.#draw();
  }

  /** Pixels for a nanosecond. */
  get #scale() {
    return (
      Math.max(this.#canvas.clientWidth - GUTTER, 1) / (this.#request?.transaction.duration || 1)
    );
  }

  #draw() {
    if (!this.#request) return;

    const { theme, state } = this.#app;
    const { context, width, height } = beginDrawing(this.#canvas);
    const scale = this.#scale;
    const step = roundStep(LABEL_DISTANCE / scale);

    context.font = `11px ${theme.get("sans")}`;
    for (let time = 0; GUTTER + time * scale < width; time += step) {
      const x = GUTTER + Math.round(time * scale);
      context.fillStyle = theme.get("line");
      context.fillRect(x, 2, 1, height);
      context.fillStyle = theme.get("muted");
      if (x + LABEL_DISTANCE / 2 < width) context.fillText(duration(time), x + 4, AXIS / 2);
    }

    context.font = `11px ${theme.get("mono")}`;
    const letter = context.measureText("m").width;
    this.#lanes.forEach(({ title, blocks }, i) => {
      const top = AXIS + i * LANE;
      context.fillStyle = theme.get("muted");
      context.fillText(shorten(title, Math.floor(GUTTER / letter) - 1), 0, top + LANE / 2);
      for (const { start, end, label, kind, stack, span } of blocks) {
        const left = GUTTER + Math.floor(start * scale);
        const length = Math.max(Math.round((end - start) * scale), 1);
        context.fillStyle = toCss(stack.length ? theme.ofFrame(stack[0]) : theme.ofKind(kind));
        context.fillRect(left, top + 1, length, LANE - 2);
        if (span && span === state.span) {
          context.strokeStyle = theme.get("accent");
          context.lineWidth = 2;
          context.strokeRect(left + 1, top + 2, length - 2, LANE - 4);
        }
        context.fillStyle = theme.get("ink");
        if (length > 5 * letter)
          context.fillText(
            shorten(label, Math.floor(length / letter) - 1),
            left + 4,
            top + LANE / 2,
            length - 6,
          );
      }
    });
  }

  /**
   * The arrows go from the whole request through its spans, in the order in which they began.
   * @param {KeyboardEvent} event
   */
  #press(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey || !this.#request) return;

    const ids = [
      "",
      ...this.#request.transaction.spans.map(({ spanId }) => spanId).filter(Boolean),
    ];
    this.#app.choose({ span: ids.at((ids.indexOf(this.#app.state.span) + step) % ids.length) });
  }

  /** @param {MouseEvent} event */
  #find(event) {
    const lane = this.#lanes[Math.floor((event.offsetY - AXIS) / LANE)];
    const time = (event.offsetX - GUTTER) / this.#scale;
    const slack = 1 / this.#scale;
    const block = lane?.blocks
      .filter(({ start, end }) => start - slack <= time && time <= end + slack)
      .at(-1);
    return { lane, block };
  }

  /** @param {PointerEvent} event */
  #hover(event) {
    const { lane, block } = this.#find(event);
    this.#canvas.style.cursor = block?.span ? "pointer" : "";
    if (!block) return hideTip();

    const callers = block.stack.slice(1, 1 + CALLERS_SHOWN).map(({ name }) => `in ${name}`);
    showTip(event, {
      title: block.label || "On this thread, with no sample",
      detail: block.span ? "Click for its own profile" : callers.join("\n"),
      facts: [
        ["Lane", lane.title],
        ["From", duration(block.start)],
        ["For", duration(block.end - block.start)],
      ],
    });
  }
}
