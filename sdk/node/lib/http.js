// Makes the requests of an HTTP server transactions.
"use strict";

/** @typedef {import("node:events").EventEmitter} Emitter */
/** @typedef {import("node:http").IncomingMessage} Request */
/** @typedef {import("node:http").ServerResponse} Response */
/** @typedef {import("..").ServerOptions} Options */
/** @typedef {import("..").Span} Span */
/** @typedef {typeof import("..").begin} Begin */

const REQUEST_EVENTS = new Set(["request", "checkContinue", "checkExpectation"]);
const TRACEPARENT = /^(?!ff)[0-9a-f]{2}-([0-9a-f]{32})-[0-9a-f]{16}-([0-9a-f]{2})(?:$|-)/;
// A number, or a long word with a digit in it, as a UUID or a hash is.
const ID_SEGMENT = /\/(?:\d+|(?=[^/]*\d)[^/]{12,})(?=\/|$)/g;

/** @type {WeakMap<Emitter, Options>} */
const servers = new WeakMap();
/** @type {WeakMap<Request, Span>} A `checkContinue` listener may emit the same request again. */
const transactions = new WeakMap();

/**
 * A server is wrapped once. A later call only changes its options, if it gives any.
 * @param {Begin} begin
 * @param {Emitter} server
 * @param {Options} [options]
 */
function wrapServer(begin, server, options) {
  const known = servers.get(server);
  servers.set(server, options ?? known ?? {});
  if (known) return;
  intercept(server, (emit, event, request, response) => {
    if (!REQUEST_EVENTS.has(event) || !request?.headers || !response?.emit) return emit();
    const transaction =
      transactions.get(request) ?? follow(begin, request, response, servers.get(server) ?? {});
    return transaction.run(emit);
  });
}

/**
 * @param {Begin} begin
 * @param {Request} request
 * @param {Response} response
 * @param {Options} options
 */
function follow(begin, request, response, { name, onEnd }) {
  const { method = "", url = "", headers } = request;
  const [, traceId, flags] = TRACEPARENT.exec(String(headers.traceparent)) ?? [];
  const chosen = name?.(request);
  const first = chosen ?? `${method} ${url.split(/[?#]/, 1)[0].replace(ID_SEGMENT, "/{id}")}`;
  const sampled = (parseInt(flags, 16) & 1) === 1;
  const transaction = begin(first, { traceId, sampled, tags: { "http.method": method } });
  transactions.set(request, transaction);

  let ended = false;
  const end = () => {
    if (ended) return;
    ended = true;
    const status = response.writableEnded ? response.statusCode : "aborted";
    // Paths that nothing serves are the client's choice, and would make any number of names.
    if (status === 404 && !chosen && transaction.name === first) transaction.setName(method);
    transaction.end({ status, failed: status === "aborted" || status >= 500 });
    onEnd?.(transaction, request, response);
  };

  // Their events come from the connection, which is older than the transaction.
  intercept(request, (emit, event) => {
    const result = transaction.run(emit);
    // A response that is queued behind another has no `close` of its own.
    if (event === "close" && request.socket?.destroyed) end();
    return result;
  });
  intercept(response, (emit, event) => {
    const result = transaction.run(emit);
    if (event === "close") end();
    return result;
  });
  return transaction;
}

/**
 * @param {Emitter} emitter
 * @param {(emit: () => boolean, ...args: any[]) => boolean} around
 */
function intercept(emitter, around) {
  const own = Object.hasOwn(emitter, "emit") ? emitter.emit : null;
  emitter.emit = function (...args) {
    // Looked up each time, because tracers patch the prototype and Express replaces it.
    const emit = own ?? Object.getPrototypeOf(emitter).emit;
    return around(() => emit.apply(this, args), ...args);
  };
}

module.exports = { wrapServer };
