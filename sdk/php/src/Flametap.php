<?php

declare(strict_types=1);

namespace Flametap;

/**
 * Marks transactions for the Flametap profiler, and fetches their profiles.
 *
 * Nothing here waits, warns or throws because of the bridge, except the calls that take a timeout.
 */
final class Flametap
{
    public const VERSION = '0.1.0';
    public const TIMEOUT = 5.0;

    private static ?Client $client = null;

    /**
     * Sets the options and connects. Without it, the first transaction connects.
     *
     * @param array<string, string|int|float|bool|\Stringable|null> $labels
     * @param float|null $rate Excimer's samples a second. With 0 the bridge samples instead, which
     *     is the default for a script that has pcntl_fork().
     * @throws \InvalidArgumentException If the labels do not fit in 64 KiB.
     */
    public static function start(
        ?string $service = null,
        array $labels = [],
        ?string $socket = null,
        ?string $helper = null,
        ?float $rate = null,
    ): void {
        $client = self::$client ?? new Client();
        $client->configure($service, $labels, $socket, $helper, $rate);
        self::$client = $client;
    }

    /** The transaction of the whole request or script. The first call begins it; it ends by itself. */
    public static function request(): Span
    {
        [$traceId, $sampled] = Request::trace();
        return self::client()->request ??= self::begin(Request::name(), $traceId, null, Request::tags(), $sampled);
    }

    /**
     * Begins a transaction, which the process runs from now on. Ids are in hexadecimal. A span id
     * that is missing or wrong is replaced by a random one.
     *
     * @param array<string, string|int|float|bool|\Stringable|null> $tags
     */
    public static function begin(
        string $name,
        ?string $traceId = null,
        ?string $spanId = null,
        array $tags = [],
        bool $sampled = false,
    ): Span {
        return self::client()->begin(null, $name, Wire::id($traceId, 32) ?? '', $spanId, $tags, $sampled);
    }

    /** Begins a span in the current one. Outside a transaction it does nothing. */
    public static function span(string $name, ?string $spanId = null): Span
    {
        if ($parent = self::$client?->innermost()) {
            return $parent->span($name, $spanId);
        }
        return (self::$client ?? new Client())->inert($spanId);
    }

    /** The open transaction that the process runs. */
    public static function current(): ?Span
    {
        $span = self::$client?->innermost();
        return $span?->root ?? $span;
    }

    /**
     * Calls the block, with or without a bridge. It waits for one before the block, so that all of
     * it is sampled, and for the profile after it, each for at most the timeout.
     *
     * @param array<string, string|int|float|bool|\Stringable|null> $options The format's own.
     * @param 'wall'|'cpu'|'alloc'|'contention'|'exception'|null $kind
     */
    public static function profile(
        callable $block,
        string $format = 'folded',
        array $options = [],
        string $name = 'block',
        ?string $kind = null,
        float $timeout = self::TIMEOUT,
    ): Block {
        try {
            self::client()->link()->welcome($timeout);
        } catch (NoProfile $absent) {
            return new Block($block(), $absent);
        }
        // As a span, it takes no samples away from the transaction around it.
        $span = self::current() ? self::span($name) : self::begin($name, sampled: true);
        try {
            $value = $block();
            $span->end();
        } finally {
            $span->end(failed: true);
        }
        try {
            return new Block($value, $span->profile($format, $options, $kind, $timeout));
        } catch (NoProfile $missing) {
            return new Block($value, $missing);
        }
    }

    /**
     * Has the bridge sample this process from now, in place of its schedule. With 0 seconds it ends
     * the demand.
     *
     * @param string $kind As in 'cpu' or 'wall'.
     * @throws NoProfile
     */
    public static function demand(string $kind, float $seconds, float $timeout = self::TIMEOUT): void
    {
        $demand = ['kind' => $kind, 'duration' => sprintf('%.0Fms', 1000 * $seconds)];
        self::client()->link()->ask('demand', $demand, $timeout);
        // This makes the sampler look at the window that the reply told of.
        self::client()->link();
    }

    /** The id that this process's Sentry chunks carry, or null if no bridge tells it in time. */
    public static function profilerId(float $timeout = self::TIMEOUT): ?string
    {
        try {
            $id = self::client()->link()->welcome($timeout)['profiler_id'] ?? null;
        } catch (NoProfile) {
            return null;
        }
        return is_string($id) && $id !== '' ? $id : null;
    }

    /** As pcntl_fork(), but with Excimer's threads at rest, so that the child cannot hang. */
    public static function fork(): int
    {
        return self::$client?->fork() ?? pcntl_fork();
    }

    private static function client(): Client
    {
        if (self::$client === null) {
            self::start();
        }
        return self::$client;
    }
}
