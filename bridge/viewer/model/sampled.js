// What the timeline's bars say of the time that was not sampled.

/** @import { Range } from "../wire/messages.js" */
/** @import { Activity } from "./feeds.js" */

/** A bar of which less was sampled is part of a rest. */
const MOSTLY = 0.5;

/**
 * The stretches of bars that have something in common, oldest first.
 * @param {Activity} activity
 * @param {(share: number) => boolean} isWanted by the share of its time that was sampled
 */
function runsOf({ bars, step }, isWanted) {
  /** @type {Range[]} */
  const runs = [];
  for (const [time, { sampled, asked }] of bars) {
    if (!asked || !isWanted(sampled / asked)) continue;
    const last = runs.at(-1);
    if (last?.end === time) last.end += step;
    else runs.push({ start: time, end: time + step });
  }
  return runs;
}

/** @param {Activity} activity */
export const restsOf = (activity) => runsOf(activity, (share) => share < MOSTLY);

/** @param {Activity} activity */
export const windowsOf = (activity) => runsOf(activity, (share) => share > 0);

/**
 * Gives what a bar would weigh had all its time been sampled, so that a rest within it makes no dip.
 * A sliver at the edge of a window says too little for that, and is raised only so far.
 * @param {Activity} activity
 * @returns {(bar: { weight: number, sampled: number }) => number}
 */
export function raiserFor({ bars, step }) {
  const most = Math.max(...[...bars.values()].map(({ sampled }) => sampled));
  return ({ weight, sampled }) =>
    most > 0 ? (weight * step) / Math.max(sampled, most / 2) : weight;
}
