// The kinds of profile, and what their weights count.

/**
 * What weights count, where they are not sampled time.
 * @typedef {{ counted: string, unit: string }} Measure
 */

/**
 * `noun` stands in the middle of a sentence, and `none` says that there was none of it.
 * @type {Record<string, { label: string, title: string, noun: string, measure?: Measure, none?: string }>}
 */
export const PROFILE_KINDS = {
  cpu: { label: "CPU", title: "Time on a CPU", noun: "CPU time" },
  wall: { label: "Wall", title: "Elapsed time, with waits", noun: "wall time" },
  alloc: {
    label: "Allocations",
    title: "Bytes allocated, by stack and type",
    noun: "allocations",
    measure: { counted: "allocations", unit: "bytes" },
    none: "No allocation was sampled",
  },
  contention: {
    label: "Locks",
    title: "Time spent waiting for locks",
    noun: "lock waits",
    measure: { counted: "lock waits", unit: "nanoseconds" },
    none: "No thread waited for a lock",
  },
  exception: {
    label: "Exceptions",
    title: "Exceptions thrown, by stack and type",
    noun: "exceptions",
    measure: { counted: "exceptions", unit: "count" },
    none: "No exception was thrown",
  },
};

/**
 * Those that the page knows, in their usual order.
 * @param {string[]} names
 */
export const knownKinds = (names) =>
  Object.keys(PROFILE_KINDS).filter((kind) => names.includes(kind));

/** @param {string[]} kinds */
export const nounsOf = (kinds) =>
  knownKinds(kinds)
    .map((kind) => PROFILE_KINDS[kind].noun)
    .join(", ")
    .replace(/, (?=[^,]*$)/, " and ");
