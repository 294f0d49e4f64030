// Turns the page's state into queries.

/** @import { Query, Range, Transaction } from "../wire/messages.js" */
/** @import { State } from "./state.js" */

/** The requests that count as "the median ones". */
const MIDDLE = { percentile: 40, max_percentile: 60 };

/** Milliseconds; times are read to a microsecond. */
const END_TOLERANCE = 0.002;

/** @param {Transaction} transaction */
export const endOf = ({ start, duration }) => start + duration / 1e6;

/**
 * Its ids, or else the moment at which it ended.
 * @param {Transaction} transaction
 */
export function requestKey(transaction) {
  const { traceId, spanId } = transaction;
  return traceId || spanId ? `${traceId}-${spanId}` : `@${endOf(transaction).toFixed(3)}`;
}

/**
 * In place of one transaction's key: all those of a trace, merged.
 * @param {string} traceId
 */
export const traceKey = (traceId) => `${traceId}-*`;

/** @param {string} key */
export const isTrace = (key) => key.endsWith("-*");

/**
 * @param {Range} range
 * @returns {Query}
 */
export function during({ start, end }) {
  return { from: (start / 1000).toFixed(6), to: (end / 1000).toFixed(6) };
}

/**
 * @param {State} state
 * @returns {Range | undefined}
 */
export const fixedRange = ({ from, to }) => (from && to ? { start: from, end: to } : undefined);

/**
 * All but time, and the choice among transactions of one name.
 * @param {State} state
 * @returns {Query}
 */
export function filterOf({ kind, pid, thread, idle, tag, name }) {
  return { kind, pid, thread, idle, tag, name };
}

/**
 * @param {string} key
 * @returns {Query}
 */
export function requestQuery(key) {
  if (key.startsWith("@")) {
    const end = Number(key.slice(1));
    return during({ start: end - END_TOLERANCE, end: end + END_TOLERANCE });
  }
  const [traceId, spanId] = key.split("-");
  return { trace_id: traceId, span_id: isTrace(key) ? "" : spanId };
}

/**
 * With no range in the state, it covers all of history.
 * @param {State} state
 * @returns {Query}
 */
export function selectionOf(state) {
  const { kind, thread, focus, request, percentile } = state;
  const range = fixedRange(state);

  // Any percentile makes it a query for transactions, which a moment alone would not.
  if (request)
    return {
      kind,
      thread,
      focus,
      percentile: Number(request.startsWith("@")),
      ...requestQuery(request),
    };
  return { ...filterOf(state), focus, percentile, ...(range && during(range)) };
}

/**
 * @param {State} state
 * @param {string} name
 * @returns {Query}
 */
export function medianOf(state, name) {
  return { ...selectionOf({ ...state, request: "", name }), ...MIDDLE };
}
