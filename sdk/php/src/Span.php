<?php

declare(strict_types=1);

namespace Flametap;

/** A transaction, or a span in one. After its end only asking for its profile has an effect. */
final class Span
{
    /** @internal */
    public bool $ended = false;

    /** @internal What the process goes back to after it. */
    public ?Span $interrupted = null;

    /**
     * @internal
     * @param int $key 0 for a span outside any transaction.
     */
    public function __construct(
        private readonly Client $client,
        public readonly int $key,
        public readonly ?Span $root,
        private readonly string $traceId,
        private readonly string $spanId,
    ) {
    }

    public function traceId(): ?string
    {
        return $this->traceId === '' ? null : bin2hex($this->traceId);
    }

    public function spanId(): string
    {
        return bin2hex($this->spanId);
    }

    public function setName(string $name): void
    {
        if (!$this->ended) {
            $this->client->mark(Wire::NAME, $this->key, Wire::text($name));
        }
    }

    /** Tags belong to the transaction, whichever of its spans sets them. */
    public function setTag(string $key, string|int|float|bool|\Stringable|null $value): void
    {
        if (!$this->ended) {
            $this->client->mark(Wire::TAG, $this->key, Wire::tag($key, $value));
        }
    }

    /** Begins a span in this one, which the process runs from now on. */
    public function span(string $name, ?string $spanId = null): self
    {
        if ($this->ended || $this->root?->ended) {
            return $this->client->inert($spanId);
        }
        return $this->client->begin($this, $name, $this->traceId, $spanId);
    }

    /** The process runs this one again. It is for fibers, which nothing else follows. */
    public function resume(): void
    {
        $this->client->resume($this);
    }

    /** The status is by default `ok`, or `error` if it failed. */
    public function end(string|int|null $status = null, bool $failed = false): void
    {
        if (!$this->ended) {
            $this->client->end($this, (string) ($status ?? ($failed ? 'error' : 'ok')), $failed);
        }
    }

    /**
     * Waits for its profile, which is ready soon after its end.
     *
     * @param array<string, string|int|float|bool|\Stringable|null> $options The format's own.
     * @param 'wall'|'cpu'|'alloc'|'contention'|'exception'|null $kind
     * @throws NoProfile
     */
    public function profile(
        string $format = 'folded',
        array $options = [],
        ?string $kind = null,
        float $timeout = Flametap::TIMEOUT,
    ): Profile {
        if ($this->key === 0) {
            throw new NoProfile('not_found', 'the span began outside any open span');
        }
        $given = array_filter($options, static fn (mixed $value): bool => $value !== null);
        return Profile::fromReply($this->client->link()->ask('export', [
            'query' => ['span_id' => $this->spanId()] + ($kind === null ? [] : ['kind' => $kind]),
            'format' => $format,
            'options' => (object) array_map(Wire::value(...), $given),
        ], $timeout));
    }
}
