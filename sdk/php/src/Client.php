<?php

declare(strict_types=1);

namespace Flametap;

/**
 * The profiler's state for one request or script: what is open, and how it all ends.
 *
 * @internal
 */
final class Client
{
    private const RUNS = 1;
    private const SAMPLED = 2;

    /** The transaction that stands for the whole request. */
    public ?Span $request = null;

    private ?Span $running = null;

    /** @var array<int, Span> */
    private array $transactions = [];

    private int $lastKey = 0;
    private int $pid = 0;
    private Marks $marks;
    private ?Link $link = null;
    private ?Sampler $sampler = null;
    private bool $finished = false;

    /** Given up at the end, so that a request that ran out of memory can still say so. */
    private string $reserve = '';

    /** @var array<string, mixed> */
    private array $hello = [];

    /** @var array{?string, ?string} The socket and the helper. */
    private array $place = [null, null];

    /**
     * @param array<string, string|int|float|bool|\Stringable|null> $labels
     * @throws \InvalidArgumentException
     */
    public function configure(?string $service, array $labels, ?string $socket, ?string $helper, ?float $rate): void
    {
        if (System::obstacle() !== null) {
            return;
        }
        $hello = ['sdk' => 'php/' . Flametap::VERSION];
        if ($service ??= getenv('FLAMETAP_SERVICE') ?: null) {
            $hello['service'] = Wire::text($service);
        }
        if ($labels !== []) {
            $hello['labels'] = (object) array_map(Wire::value(...), $labels);
            try {
                // With room for what is added below.
                Wire::request(str_repeat(' ', 127), 'hello', $hello);
            } catch (NoProfile $tooLong) {
                throw new \InvalidArgumentException('too many labels: ' . $tooLong->getMessage());
            }
        }
        if ($this->hello === [] || $rate !== null) {
            $this->sampler?->stop();
            $this->sampler = Sampler::create($rate);
        }
        $this->hello = $hello + ($this->sampler ? ['pushes' => ['cpu', 'wall'], 'sampler' => 'excimer'] : []);

        if ($this->link === null) {
            $this->reserve = str_repeat(' ', 64 << 10);
            register_shutdown_function($this->shutDown(...));
        }
        $place = [$socket ?? $this->place[0], $helper ?? $this->place[1]];
        if ($this->link === null || $place !== $this->place) {
            $this->place = $place;
            $this->relink();
        }
        $this->link->rename($this->hello);
        $this->connect();
    }

    /** @throws NoProfile */
    public function link(): Link
    {
        $this->connect();
        return $this->link ?? throw new NoProfile('unavailable', (string) System::obstacle());
    }

    /** The innermost open span, if its transaction is open too. */
    public function innermost(): ?Span
    {
        $this->noticeFork();
        return $this->running?->root?->ended ? null : $this->running;
    }

    /** @param array<string, string|int|float|bool|\Stringable|null> $tags */
    public function begin(
        ?Span $parent,
        string $name,
        string $traceId,
        ?string $spanId,
        array $tags = [],
        bool $sampled = false,
    ): Span {
        $this->connect();
        // The clock, because earlier requests have used keys on the same connection.
        $key = $this->lastKey = \max($this->lastKey + 1, (int) \hrtime(true));
        $id = Wire::id($spanId, 16) ?? \random_bytes(8);
        $span = new Span($this, $key, $parent?->root ?? $parent, $traceId, $id);
        $span->interrupted = $this->running;
        $this->running = $span;
        if ($this->link === null) {
            return $span;
        }
        $rest = \pack('Pa16a8', $parent?->key ?? 0, $traceId, $id) . Wire::text($name);
        $this->marks->add(Wire::BEGIN, $sampled ? self::RUNS | self::SAMPLED : self::RUNS, $key, $rest);
        if ($parent !== null) {
            $this->link->flushIfDue();
            return $span;
        }
        foreach ($tags as $tag => $value) {
            $this->marks->add(Wire::TAG, 0, $key, Wire::tag((string) $tag, $value));
        }
        $this->transactions[$key] = $span;
        $this->link->open = \count($this->transactions);
        $this->link->flush();
        return $span;
    }

    /** A span that is not recorded, for where there is no open one to nest it in. */
    public function inert(?string $spanId): Span
    {
        $span = new Span($this, 0, null, '', Wire::id($spanId, 16) ?? \random_bytes(8));
        $span->ended = true;
        return $span;
    }

    public function mark(int $type, int $key, string $rest = ''): void
    {
        if ($this->noticeFork()) {
            $this->marks->add($type, 0, $key, $rest);
            $this->link->flushIfDue();
        }
    }

    public function resume(Span $span): void
    {
        if (!$span->ended && $span !== $this->running) {
            $this->running = $span;
            $this->mark(Wire::SWITCH, $span->key);
        }
    }

    public function end(Span $span, string $status, bool $failed): void
    {
        $linked = $this->noticeFork();
        if ($span === $this->request) {
            $this->sampler?->settle();
        }
        $span->ended = true;
        $span->interrupted = self::stillOpen($span->interrupted);
        $before = $this->running;
        $this->running = self::stillOpen($before === $span || $before?->root !== $span ? $before : $span);
        if (!$linked) {
            return;
        }
        $this->marks->add(Wire::END, (int) $failed, $span->key, Wire::text($status));
        if ($this->running !== $before && $this->running !== null) {
            $this->marks->add(Wire::SWITCH, 0, $this->running->key);
        }
        if ($span->root !== null) {
            $this->link->flushIfDue();
            return;
        }
        unset($this->transactions[$span->key]);
        $this->link->open = \count($this->transactions);
        $this->link->flush();
    }

    public function fork(): int
    {
        $this->sampler?->stop();
        $pid = pcntl_fork();
        $this->connect();
        return $pid;
    }

    /** For when a shutdown function calls exit(), which skips the others. */
    public function __destruct()
    {
        $this->finish();
    }

    private static function stillOpen(?Span $span): ?Span
    {
        while ($span !== null && ($span->ended || $span->root?->ended)) {
            $span = $span->interrupted;
        }
        return $span;
    }

    private function connect(): void
    {
        if (!$this->noticeFork()) {
            return;
        }
        // A script's samples are also what makes it try again, so it takes them without a bridge.
        $wanted = ($this->link->connect() || PHP_SAPI === 'cli') && !$this->finished;
        if ($wanted && $this->sampler?->isRunning() === false) {
            $this->sampler->start(function (int $kind, int $weight, array $stack): void {
                $this->marks->addSample($kind, $weight, $stack);
                $this->link->flush();
            }, fn (): bool => $this->link->isResting());
        }
        $this->sampler?->look();
    }

    /** False if there is no link at all. */
    private function noticeFork(): bool
    {
        if ($this->link === null) {
            return false;
        }
        if ($this->pid !== \getmypid()) {
            $this->sampler?->stop();
            $this->relink();
        }
        return true;
    }

    /** What is open belongs to the connection before. */
    private function relink(): void
    {
        $this->link?->close();
        $this->pid = (int) getmypid();
        $thread = PHP_ZTS ? basename((string) Quiet::call(static fn () => readlink('/proc/thread-self'))) : 0;
        $this->marks = new Marks((int) $thread ?: $this->pid);
        $this->link = new Link($this->marks, new Finder(...$this->place), $this->hello);
        $this->request = $this->running = null;
        $this->transactions = [];
    }

    private function shutDown(): void
    {
        $this->reserve = '';
        $this->link->recover();
        // To the end of the line, because the application's shutdown functions are its work too.
        register_shutdown_function($this->finish(...));
    }

    private function finish(): void
    {
        if ($this->finished || $this->link === null) {
            return;
        }
        $this->finished = true;
        if ($this->pid === getmypid()) {
            $this->sampler?->settle();
        }
        $this->sampler?->stop();
        $this->noticeFork();
        [$status, $failed] = Request::outcome();
        foreach (array_reverse($this->transactions) as $transaction) {
            $transaction->end($status, $failed);
        }
        if ($this->marks->count() > 0) {
            $this->link->flush();
        }
    }
}
