/// <reference types="node" />

import type { EventEmitter } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";

export type Value = string | number | boolean | bigint;

export interface StartOptions {
  /** The target's name. By default the bridge takes `OTEL_SERVICE_NAME` or the program's name. */
  service?: string;
  labels?: Record<string, Value>;
  /** The only bridge to try. The default is `FLAMETAP_SOCKET`. */
  socket?: string;
  /** The helper's program, or `none`. The default is `FLAMETAP_HELPER`, or the package's own. */
  helper?: string;
  /** `auto` takes the kernel's sampler where that gives names, and else V8's. */
  sampler?: "auto" | "perf" | "v8";
  /** Samples a second, for V8's sampler and a helper. The default is `FLAMETAP_RATE`, or 100. */
  rate?: number;
}

export interface SpanOptions {
  /** 16 hex digits. Anything else gives a random id. */
  spanId?: string;
}

export interface TransactionOptions extends SpanOptions {
  /** 32 hex digits. Anything else counts as none. */
  traceId?: string;
  /** Those that are `undefined` are left out. */
  tags?: Record<string, Value | undefined>;
  sampled?: boolean;
}

export interface Outcome {
  /** The default is `ok`, or `error` if it failed. */
  status?: Value;
  failed?: boolean;
}

export interface ProfileOptions {
  /** The default is `wall`. The bridge has the last three only for a process that hosts .NET. */
  kind?: "wall" | "cpu" | "alloc" | "contention" | "exception";
  /** In milliseconds. The default is 10,000. */
  timeout?: number;
  /** The format's own parameters, such as `rate` or Sentry's `release`. */
  [parameter: string]: Value | undefined;
}

export interface BlockOptions extends ProfileOptions {
  /** The default is `folded`. */
  format?: string;
}

/** A file in the format that was asked for. */
export interface Profile extends Buffer {
  contentType: string;
  /** What a reader should know, such as that part of the time was not sampled. */
  notes: string[];
}

export interface Profiled<T> {
  value: T;
  profile: Profile | null;
  /** Why there is no profile. */
  problem: string | null;
  /** There is none, though nothing went wrong: it ran in a rest of the bridge's schedule. */
  notProfiled: boolean;
}

export interface Bridge {
  /** `perf`, `v8` or `none`. */
  sampler: string;
  /** What would give a better profile, or empty. */
  hint: string;
  profilerId: string;
}

export interface ServerOptions {
  /** Names a request. Where it gives nothing, the name comes from the method and the path. */
  name?: (request: IncomingMessage) => string | undefined;
  /** Called once a request's transaction has ended, which is when to ask for its profile. */
  onEnd?: (transaction: Span, request: IncomingMessage, response: ServerResponse) => void;
}

/** A transaction, or a span nested in one. */
export interface Span {
  readonly name: string;
  readonly spanId: string;
  readonly traceId: string | null;
  /** The outermost span, which may be this one. */
  readonly transaction: Span;
  /** Why the last call of `profile` gave null. */
  readonly problem: string | null;
  /** Whether that was only because it ran in a rest of the bridge's schedule. */
  readonly notProfiled: boolean;

  /** Calls `work`. It, and the promises, timers and callbacks that it starts, count as this span. */
  run<A extends unknown[], T>(work: (...args: A) => T, ...args: A): T;
  /** Makes a function that always runs in this span, for a queue or a pool that loses track. */
  bind<This, A extends unknown[], T>(
    work: (this: This, ...args: A) => T,
  ): (this: This, ...args: A) => T;
  /** Begins a nested span. */
  span(name: string, options?: SpanOptions): Span;
  setName(name: string): void;
  /** Sets a tag of the transaction. */
  setTag(key: string, value: Value): void;
  /** Only the first call counts. */
  end(outcome?: Outcome): void;
  /**
   * Gives the profile once the span has ended, or null: see `problem`. It never rejects, and keeps
   * the process running until it has an answer or the timeout is over.
   */
  profile(format?: string, options?: ProfileOptions): Promise<Profile | null>;
}

/** What `work` gave, or a promise of it. */
export type Result<T> = T extends PromiseLike<infer U> ? Promise<U> : T;

/** Connects in the background. Only the first call counts, and any transaction makes that call. */
export function start(options?: StartOptions): void;

/** Waits for the connection that is on its way, and gives null if there is none. */
export function ready(timeout?: number): Promise<Bridge | null>;

/** Begins a transaction. Only what you pass to its `run` counts in it. */
export function begin(name: string, options?: TransactionOptions): Span;

/** Runs `work` as a transaction, which ends when it returns or its promise settles. */
export function transaction<T>(name: string, work: (transaction: Span) => T): Result<T>;
export function transaction<T>(
  name: string,
  options: TransactionOptions,
  work: (transaction: Span) => T,
): Result<T>;

/** The same for a span within the current one. Outside of any, it only calls `work`. */
export function span<T>(name: string, work: (span: Span) => T): Result<T>;
export function span<T>(name: string, options: SpanOptions, work: (span: Span) => T): Result<T>;

/** The innermost open span that the caller runs in. */
export function current(): Span | null;

/**
 * Runs `work` as a span in the current one, or else as a transaction, and gives its profile too.
 * It rejects only if `work` does.
 */
export function profile<T>(
  name: string,
  work: (span: Span) => T,
  options?: BlockOptions,
): Promise<Profiled<Awaited<T>>>;

/**
 * Has the bridge sample this process from now, in place of its schedule, for `duration` milliseconds.
 * `kind` is as in `cpu` or `wall`. It gives null, or why the bridge will not, and never rejects.
 */
export function demand(kind: string, duration: number): Promise<string | null>;

/** The id that this process's Sentry chunks carry, or null while there is no bridge. */
export function profilerId(): string | null;

/** Makes each request of an `http` or `https` server a transaction, and gives the server back. */
export function wrap<S extends EventEmitter>(server: S, options?: ServerOptions): S;
