// What a flame graph says of each node: its colour, and its numbers in words.

import { BASELINE, ROOT, SUBJECT } from "../model/tree.js";
import { percent, signed, writerFor } from "./format.js";
import { KINDS } from "./theme.js";

/** @import { App } from "../app.js" */
/** @import { Picture, Scale } from "../model/picture.js" */
/** @import { Tree } from "../model/tree.js" */
/** @import { Scene } from "./flame.js" */

/**
 * @param {App["measure"]} measure
 * @param {Picture} picture
 * @param {Scale} scale
 * @param {Tree} tree
 * @param {number} node
 */
function factsOf(measure, picture, scale, tree, node) {
  const total = tree.total[SUBJECT][node];
  if (picture.baseline) {
    const write = writerFor(measure, scale.per);
    const now = total * scale.factors[SUBJECT];
    const before = tree.total[BASELINE][node] * scale.factors[BASELINE];
    return [
      ["Here", write(now)],
      ["Baseline", write(before)],
      ["Change", signed(now - before, write)],
    ];
  }

  // Where a tree grows from the leaves, what ends at a node is not that function's own time.
  const { shape, callers } = picture.aggregate;
  const fromLeaves = shape.inverted && !shape.focus;
  const self = fromLeaves ? total * Number(tree.parent[node] === ROOT) : tree.self(node, SUBJECT);
  /** @param {number} time */
  const write = (time) => `${writerFor(measure)(time)} (${percent(time / picture.weight)})`;
  return [["Total", write(total)], ...(tree === callers ? [] : [["Self", write(self)]])];
}

/**
 * @param {App} app
 * @param {Picture} picture
 * @param {Tree} tree one of the picture's
 * @param {string} zoom
 * @returns {Scene}
 */
export function sceneOf({ theme, matches, state, measure }, picture, tree, zoom) {
  const { plain } = theme;
  const scale = picture.scale(state.per);
  const byFrame = new Int32Array(tree.frames.length);

  /** @param {number} node */
  const isFaint = (node) => node === ROOT || matches?.[tree.frame[node]] === 0;
  /** @param {number} node */
  const ownColor = (node) =>
    (byFrame[tree.frame[node]] ||= theme.ofFrame(tree.frames[tree.frame[node]]));
  /** @param {number} node */
  const changeColor = (node) => {
    const now = tree.total[SUBJECT][node] * scale.factors[SUBJECT];
    const before = tree.total[BASELINE][node] * scale.factors[BASELINE];
    return theme.ofChange((now - before) / Math.max(now, before));
  };
  const colorOf = picture.baseline ? changeColor : ownColor;

  return {
    tree,
    zoom,
    firstRow: picture.aggregate.shape.focus ? 1 : 0,
    isFaint,
    colorOf: (node) => (isFaint(node) ? plain : colorOf(node)),
    tipOf(node) {
      const frame = tree.frames[tree.frame[node]];
      const place = frame?.file && `${frame.file}${frame.line ? `:${frame.line}` : ""}`;
      const detail = [KINDS[frame?.kind]?.label, frame?.module, place].filter(Boolean).join(" · ");
      const facts = factsOf(measure, picture, scale, tree, node);
      return { title: tree.name(node), detail, facts };
    },
  };
}
