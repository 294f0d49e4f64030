// Wall time by what the threads were doing: running, or waiting in one of several ways.

import { SUBJECT } from "./tree.js";

/** @import { Aggregate } from "./aggregate.js" */

/**
 * `kind` is the kind of frame whose colour it has.
 * @typedef {{ label: string, kind: string, weight: number }} Share
 */

/**
 * The shares that have time, or none if it is all of one state.
 * @param {Aggregate} aggregate
 * @param {boolean} seesWaits false if the sampler cannot tell a blocked thread from a running one
 * @returns {Share[]}
 */
export function splitOf({ frames, self, total }, seesWaits) {
  const [running, queued, blocked, off, awaiting, paused, rested, cut] = [
    [seesWaits ? "Running" : "On a thread", "managed"],
    ["Waiting for CPU", "queued"],
    ["Blocked", "blocked"],
    ["Off CPU", "marker"],
    ["Awaiting", "await"],
    ["GC pause", "paused"],
    ["Not profiled", "marker"],
    ["Not known", "unknown"],
  ].map(([label, kind]) => ({ label, kind, weight: 0 }));

  frames.forEach(({ name, kind }, frame) => {
    const own = self[SUBJECT][frame];
    if (kind === "await") awaiting.weight += own;
    else if (kind === "marker" && name === "[off CPU]") off.weight += own;
    else if (kind === "marker" && name === "[not profiled]") rested.weight += own;
    else if (kind === "marker" && name === "[other]") cut.weight += own;
    else running.weight += own;

    // The self time of these waits is their callers', which was counted as running.
    const wait = [queued, blocked, paused].find((share) => share.kind === kind);
    if (wait) {
      wait.weight += total[SUBJECT][frame];
      running.weight -= total[SUBJECT][frame];
    }
  });

  const waits = [queued, blocked, off, awaiting, paused, rested].filter(({ weight }) => weight > 0);
  return waits.length ? [running, ...waits, cut].filter(({ weight }) => weight > 0) : [];
}
