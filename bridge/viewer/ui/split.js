// The bar that splits wall time into running and the ways of waiting.

import { splitOf } from "../model/split.js";
import { byId, element, setChildren } from "./dom.js";
import { duration, percent } from "./format.js";
import { toCss } from "./theme.js";

/** @import { App } from "../app.js" */
/** @import { Target } from "../wire/messages.js" */

/**
 * A sampler inside the process has one stack for a thread that runs and one that is blocked.
 * @param {Target} target
 */
const tellsBlocked = ({ sampler, labels }) =>
  labels.has("sdk") ? sampler === "perf" : sampler !== "eventpipe";

export class Split {
  #app;

  /** @param {App} app */
  constructor(app) {
    this.#app = app;
  }

  render() {
    const { state, targets, theme } = this.#app;
    const picture = this.#app.picture.value;
    const transaction = this.#app.request.value?.transaction;
    const shown = transaction
      ? [targets.of(transaction)]
      : [...targets.chosen(state), ...(state.kept ? targets.former : [])];
    const seesWaits = shown.every((target) => !target || tellsBlocked(target));
    const shares =
      picture?.kind === "wall" && !picture.baseline ? splitOf(picture.aggregate, seesWaits) : [];

    byId("split").hidden = !shares.length;
    const parts = shares.map(({ label, kind, weight }) => ({
      label,
      time: duration(weight),
      share: weight / (picture?.weight ?? weight),
      color: toCss(theme.ofKind(kind)),
    }));
    setChildren(byId("split-bar"), parts, ({ label, share, color }) => {
      const segment = element("i", { title: `${label}: ${percent(share)}` });
      Object.assign(segment.style, { background: color, flexGrow: share });
      return segment;
    });
    setChildren(byId("split-times"), parts, ({ label, time, color }) => {
      const swatch = element("i");
      swatch.style.background = color;
      return element("li", {}, swatch, `${label} `, element("b", {}, time));
    });
  }
}
