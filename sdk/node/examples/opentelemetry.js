// Joins OpenTelemetry's spans to profiles, under the same trace ids and span ids. It needs
// @opentelemetry/api, @opentelemetry/sdk-trace-base and @opentelemetry/context-async-hooks.
//
// It runs two traces at once, and prints each span with its profile as a line of JSON.
"use strict";

const { pbkdf2Sync } = require("node:crypto");
const { setTimeout: sleep } = require("node:timers/promises");
const { SpanStatusCode, TraceFlags, context, trace } = require("@opentelemetry/api");
const { AsyncLocalStorageContextManager } = require("@opentelemetry/context-async-hooks");
const { BasicTracerProvider } = require("@opentelemetry/sdk-trace-base");
const flametap = require("flametap");

/** @typedef {import("@opentelemetry/sdk-trace-base").SpanProcessor} SpanProcessor */
/** @typedef {import("@opentelemetry/sdk-trace-base").ReadableSpan} ReadableSpan */

/** @type {WeakMap<object, flametap.Span>} Flametap's span for each of OpenTelemetry's. */
const twins = new WeakMap();

/** @param {import("@opentelemetry/api").Context} within */
function twinIn(within) {
  const span = trace.getSpan(within);
  return span && twins.get(span);
}

/** Whatever runs under a span runs in its twin too. */
class ProfilingContextManager extends AsyncLocalStorageContextManager {
  /** @type {AsyncLocalStorageContextManager["with"]} */
  with(active, work, self, ...args) {
    const call = () => super.with(active, work, self, ...args);
    const twin = twinIn(active);
    return twin ? twin.run(call) : call();
  }
}

/**
 * A span whose parent is in this process is nested in it, and any other is a transaction.
 * @implements {SpanProcessor}
 */
class ProfilingProcessor {
  /** @type {Set<Promise<void>>} */
  #pending = new Set();
  #deliver;

  /** @param {(span: ReadableSpan, profile: Buffer | null) => void} deliver */
  constructor(deliver) {
    this.#deliver = deliver;
  }

  /** @type {SpanProcessor["onStart"]} */
  onStart(span, parentContext) {
    const { traceId, spanId, traceFlags } = span.spanContext();
    const sampled = (traceFlags & TraceFlags.SAMPLED) !== 0;
    const nested = twinIn(parentContext)?.span(span.name, { spanId });
    twins.set(span, nested ?? flametap.begin(span.name, { traceId, spanId, sampled }));
  }

  /** @type {SpanProcessor["onEnd"]} */
  onEnd(span) {
    const twin = twins.get(span);
    if (!twin) return;
    const failed = span.status.code === SpanStatusCode.ERROR;
    twin.setName(span.name);
    twin.end({ status: failed ? "error" : "ok", failed });
    // A busy service would ask only for the spans that it keeps.
    const delivered = twin.profile("folded").then((profile) => {
      this.#pending.delete(delivered);
      this.#deliver(span, profile);
    });
    this.#pending.add(delivered);
  }

  async forceFlush() {
    await Promise.all(this.#pending);
  }

  shutdown() {
    return this.forceFlush();
  }
}

const processor = new ProfilingProcessor((span, profile) => {
  const { traceId, spanId } = span.spanContext();
  console.log(JSON.stringify({ name: span.name, traceId, spanId, profile: profile?.toString() }));
});
const provider = new BasicTracerProvider({ spanProcessors: [processor] });
const tracer = provider.getTracer("shop");
context.setGlobalContextManager(new ProfilingContextManager().enable());

/**
 * @param {string} name
 * @param {() => unknown} work
 */
function traced(name, work) {
  return tracer.startActiveSpan(name, async (span) => {
    try {
      await work();
    } finally {
      span.end();
    }
  });
}

function hashPassword() {
  return pbkdf2Sync("a password", "a salt", 300000, 32, "sha256");
}

function sortOrders() {
  return Array.from({ length: 200000 }, Math.random).sort((a, b) => a - b);
}

async function main() {
  await flametap.ready();
  await Promise.all([
    traced("POST /login", async () => {
      await traced("SELECT users", () => sleep(50));
      await traced("check password", hashPassword);
    }),
    traced("GET /orders", async () => {
      await traced("SELECT orders", () => sleep(50));
      sortOrders();
    }),
  ]);
  await provider.shutdown();
}

main();
