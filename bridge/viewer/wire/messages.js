// The messages of proto/flametap.proto that the page uses.
//
// Times are milliseconds since the Unix epoch. Durations and weights are nanoseconds.

import { expand } from "./lz4.js";
import {
  bool,
  double,
  map,
  message,
  optional,
  repeated,
  string,
  time,
  uint,
  uints,
  unwrapped,
  Writer,
} from "./protobuf.js";

const frame = message({
  name: [1, string],
  module: [2, string],
  kind: [3, string],
  file: [4, string],
  line: [5, uint],
});

const dictionary = message({
  reset: [1, bool],
  frames: [2, repeated(frame)],
  stacks: [3, repeated(unwrapped(1, uints))],
});

const thread = message({ pid: [1, uint], id: [2, uint], name: [3, string], host: [4, string] });

const timeline = message({
  start: [1, time],
  weight: [3, uints],
  losses: [4, uints],
  paused: [10, uints],
  sampled: [50, uints],
  time: [51, uints],
});

const profile = message({
  kind: [1, string],
  start: [2, time],
  end: [3, time],
  transactions: [4, uint],
  notes: [6, repeated(string)],
  threads: [8, repeated(thread)],
  stack: [9, uints],
  thread: [10, uints],
  weight: [11, uints],
  offset: [13, uints],
  timeline: [14, timeline],
  coverage: [50, message({ time: [1, uint], sampled: [2, uint], notProfiled: [4, uint] })],
});

const part = message({
  offset: [1, uint],
  duration: [2, uint],
  thread: [3, uint],
  name: [4, string],
  spanId: [5, string],
});

const transaction = message({
  pid: [1, uint],
  host: [15, string],
  service: [16, string],
  traceId: [2, string],
  spanId: [3, string],
  name: [4, string],
  status: [5, string],
  start: [6, time],
  duration: [7, uint],
  tags: [8, map(string)],
  incomplete: [10, bool],
  slices: [11, repeated(part)],
  spans: [12, repeated(part)],
  failed: [13, bool],
  kept: [14, bool],
  notProfiled: [50, bool],
});

const range = message({ start: [1, time], end: [2, time] });

const window = message({
  kinds: [1, repeated(string)],
  until: [2, time],
  demanded: [3, bool],
  held: [4, bool],
});

const budget = message({
  limit: [1, double],
  estimate: [2, double],
  inTarget: [3, double],
  inBridge: [4, double],
  rate: [5, double],
  sampled: [6, double],
  traced: [7, double],
  changeCount: [8, uint],
  changes: [9, repeated(message({ time: [1, time], text: [2, string] }))],
});

const target = message({
  pid: [1, uint],
  host: [2, string],
  service: [3, string],
  labels: [4, map(string)],
  runtime: [5, string],
  sampler: [6, string],
  state: [7, string],
  history: [9, range],
  requests: [10, string],
  untraced: [11, repeated(range)],
  hint: [16, string],
  counted: [30, string],
  unit: [31, string],
  kinds: [32, repeated(string)],
  budget: [40, optional(budget)],
  window: [50, optional(window)],
  schedule: [51, string],
});

const reply = message({
  id: [1, string],
  error: [5, optional(message({ code: [1, string], message: [2, string] }))],
  dictionary: [6, optional(dictionary)],
  profile: [7, profile],
  transactions: [9, repeated(transaction)],
  targets: [10, repeated(target)],
});

/** @typedef {ReturnType<typeof frame.initial>} Frame */
/** @typedef {ReturnType<typeof thread.initial>} Thread */
/** @typedef {ReturnType<typeof transaction.initial>} Transaction */
/** @typedef {ReturnType<typeof range.initial>} Range */
/** @typedef {ReturnType<typeof target.initial>} Target */
/** @typedef {ReturnType<typeof reply.initial>} Reply */

/**
 * A profile with what it needs of the dictionary: `stacks` has the frame numbers of each row.
 * @typedef {Reply["profile"] & { frames: Frame[], stacks: number[][] }} Profile
 */

/**
 * The parameters of a query, by the names that they have in a URL. Empty ones are left out.
 * @typedef {{ [Name in keyof typeof QUERY_FIELDS]?: string | number | boolean | string[] }} Query
 */

const ACTIONS = { get: 4, cancel: 7, list_targets: 8, list_transactions: 9 };

/** @typedef {keyof typeof ACTIONS} Action */

/** @typedef {(out: Writer, field: number, value: string) => unknown} Write */

/** @type {Write} */
const asText = (out, field, value) => out.sized(field, value);

/** @type {Write} */
const asUint = (out, field, value) => out.uint(field, Number(value));

/** @type {Write} */
const asDouble = (out, field, value) => out.double(field, Number(value));

/** @type {Write} */
function asTag(out, field, tag) {
  const [key, ...value] = tag.split(":");
  return out.sized(field, new Writer().sized(1, key).sized(2, value.join(":")));
}

/** @satisfies {Record<string, [number, Write]>} */
const QUERY_FIELDS = {
  kind: [1, asText],
  pid: [2, asUint],
  thread: [3, asUint],
  from: [5, asText],
  to: [6, asText],
  trace_id: [7, asText],
  span_id: [8, asText],
  name: [9, asText],
  percentile: [12, asDouble],
  tag: [13, asTag],
  focus: [14, asText],
  limit: [15, asUint],
  max_percentile: [17, asDouble],
  max_stacks: [18, asUint],
  step: [19, asText],
  in_order: [20, asUint],
  idle: [21, asUint],
  kept: [22, asUint],
};

/** @param {Query} query */
export function toParameters(query) {
  const parameters = new URLSearchParams();
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values].flat()) {
      if (value) parameters.append(name, value === true ? "1" : String(value));
    }
  }
  return parameters;
}

/**
 * @param {string} id
 * @param {Action} action
 * @param {Query} query
 */
export function encodeRequest(id, action, query) {
  const body = new Writer();
  for (const [name, value] of toParameters(query)) {
    const [field, write] = QUERY_FIELDS[/** @type {keyof Query} */ (name)];
    write(body, field, value);
  }
  const uncompressed = 0;
  return Uint8Array.of(
    uncompressed,
    ...new Writer().sized(1, id).sized(ACTIONS[action], body).bytes,
  );
}

/** @param {ArrayBuffer} data */
export function decodeReply(data) {
  const bytes = new Uint8Array(data);
  if (bytes[0] === 0) return reply.decode(bytes.subarray(1));
  return reply.decode(expand(bytes.subarray(5), new DataView(data).getUint32(1, true)));
}
