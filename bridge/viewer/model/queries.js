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
 * @param {State} state
 * @returns {Query}
 */
export function requestQuery({ request, span, kept }) {
  if (request.startsWith("@")) {
    const end = Number(request.slice(1));
    if (span) return { span_id: span };
    return { kept, ...during({ start: end - END_TOLERANCE, end: end + END_TOLERANCE }) };
  }
  const [traceId, spanId] = request.split("-");
  return { trace_id: traceId, span_id: span || (isTrace(request) ? "" : spanId) };
}

/**
 * With no range in the state, it covers all of history.
 * @param {State} state
 * @returns {Query}
 */
export function selectionOf(state) {
  const { kind, thread, focus, kept, request, percentile } = state;
  const range = fixedRange(state);

  // Any percentile makes it a query for transactions, which a moment alone would not.
  if (request)
    return {
      kind,
      thread,
      focus,
      percentile: Number(request.startsWith("@")),
      ...requestQuery(state),
    };
  return { ...filterOf(state), kept, focus, percentile, ...(range && during(range)) };
}

/**
 * The kept ones are mostly slow, so the median is always that of all.
 * @param {State} state
 * @param {string} name
 * @returns {Query}
 */
export function medianOf(state, name) {
  return { ...selectionOf({ ...state, kept: false, request: "", name }), ...MIDDLE };
}
