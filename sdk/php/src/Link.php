<?php

declare(strict_types=1);

namespace Flametap;

/**
 * Gets marks and requests to a bridge, and tries again later after a failure. PHP has no thread
 * for this, so it all happens in the application's calls, and only `ask` ever waits.
 *
 * @internal
 */
final class Link
{
    private const FIRST_DELAY_NS = 100_000_000;
    private const LAST_DELAY_NS = 5_000_000_000;
    private const STEADY_NS = 10_000_000_000;
    private const BATCH_NS = 20_000_000;
    private const LOOK_NS = 100_000_000;
    private const BATCH_BYTES = 16 << 10;

    /** The transactions that the bridge must end if this request dies. */
    public int $open = 0;

    private ?Connection $connection = null;
    private bool $isOurs = false;
    private bool $mustGreet = false;
    private bool $mustWatch = false;
    private int $marksInFlight = 0;

    /** Withdraws the request that was last given up on, as the bridge holds only so many. */
    private string $cancel = '';

    /** Why there is no connection and none on its way. */
    private ?NoProfile $trouble = null;

    private int $connectedAt = 0;
    private int $flushedAt = 0;
    private int $lookedAt = 0;
    private int $retryAt = 0;
    private int $delay = self::FIRST_DELAY_NS;

    /** Samples and signal handlers interrupt this class too, and may change all else unless this is set. */
    private bool $busy = false;

    /** @param array<string, mixed> $hello */
    public function __construct(
        private readonly Marks $marks,
        private readonly Finder $finder,
        private array $hello,
    ) {
    }

    /** @param array<string, mixed> $hello */
    public function rename(array $hello): void
    {
        $this->hello = $hello;
        // On an inherited connection the request that opened it has done so.
        $this->mustGreet = $this->isOurs;
    }

    /** Whether it has a connection, or one is on its way. */
    public function connect(): bool
    {
        if ($this->connection === null) {
            $this->flush();
        }
        return $this->trouble === null;
    }

    /** Whether the bridge's schedule has no use for samples now. */
    public function isResting(): bool
    {
        if ($this->connection !== null && !$this->busy && \hrtime(true) > $this->lookedAt + self::LOOK_NS) {
            $this->lookedAt = \hrtime(true);
            $this->attempt(fn () => $this->connection?->drain());
        }
        return $this->connection?->resting ?? false;
    }

    public function flushIfDue(): void
    {
        if ($this->marks->size() > self::BATCH_BYTES || \hrtime(true) > $this->flushedAt + self::BATCH_NS) {
            $this->flush();
        }
    }

    public function flush(): void
    {
        if (!$this->busy) {
            $this->attempt($this->sendUnlessWaiting(...));
        }
    }

    /**
     * @return array<mixed>
     * @throws NoProfile
     */
    public function welcome(float $timeout): array
    {
        $welcome = $this->ask('hello', $this->hello, $timeout)['welcome'] ?? null;
        return is_array($welcome) ? $welcome : [];
    }

    /**
     * @param array<string, mixed> $value
     * @return array<mixed>
     * @throws NoProfile
     */
    public function ask(string $action, array $value, float $timeout): array
    {
        // The time, because an earlier request's reply may still be on its way.
        $id = (string) hrtime(true);
        $request = Wire::request($id, $action, $value);
        if ($this->busy) {
            throw new NoProfile('unavailable', 'a signal handler interrupted the profiler');
        }
        $this->connect();
        if (($known = $this->trouble) !== null) {
            throw new NoProfile($known->reason, $known->getMessage());
        }
        $deadline = hrtime(true) + (int) (min(max($timeout, 0), 1e6) * 1e9);
        $this->busy = true;
        try {
            $reply = Quiet::call(fn (): ?array => $this->exchange($id, $request, $deadline));
        } catch (NoProfile $trouble) {
            $this->fail($trouble);
            throw $trouble;
        } finally {
            $this->busy = false;
        }
        if ($reply === null) {
            $this->flush();
            throw new NoProfile('timeout', "the bridge did not answer within $timeout s");
        }
        if (isset($reply['error'])) {
            $texts = array_filter((array) $reply['error'], 'is_string');
            throw new NoProfile($texts['code'] ?? 'failed', $texts['message'] ?? 'the bridge refused');
        }
        return $reply;
    }

    /** A fatal error skips `finally`. */
    public function recover(): void
    {
        $this->busy = false;
    }

    public function close(): void
    {
        $this->connection?->close();
        $this->connection = null;
    }

    private function attempt(\Closure $step): void
    {
        $this->busy = true;
        try {
            Quiet::call($step);
        } catch (NoProfile $trouble) {
            $this->fail($trouble);
        } finally {
            $this->busy = false;
        }
    }

    /** @return array<mixed>|null */
    private function exchange(string $id, string $request, int $deadline): ?array
    {
        do {
            if ($request !== '' && $this->send()) {
                $this->write($request, 0);
                $request = '';
            } elseif ($request === '') {
                $this->write('', 0);
                $this->marks->encodeSamples();
            }
            while (($reply = $this->connection?->read()) !== null) {
                if ($reply['id'] === $id) {
                    return $reply;
                }
            }
            $left = $deadline - hrtime(true);
            $this->connection ? $this->connection->wait(max(0, $left)) : usleep(1000);
        } while ($left > 0);
        if ($request === '') {
            $this->cancel = Wire::request($id, 'cancel', new \stdClass());
        }
        return null;
    }

    private function sendUnlessWaiting(): void
    {
        $this->flushedAt = \hrtime(true);
        if ($this->connection === null && $this->flushedAt < $this->retryAt) {
            $this->marks->discard();
        } else {
            $this->send();
        }
    }

    /** True if the socket has taken everything. */
    private function send(): bool
    {
        $sent = ($this->connection !== null || $this->dial())
            && ($this->connection->unsent() === 0 || $this->write('', 0));
        if ($sent && $this->mustGreet) {
            $this->mustGreet = false;
            $sent = $this->write(Wire::request('hello', 'hello', $this->hello), 0);
        }
        if ($sent && $this->mustWatch && isset($this->hello['pushes'])) {
            $this->mustWatch = false;
            $sent = $this->write(Wire::request(Wire::WINDOWS, 'watch_windows', new \stdClass()), 0);
        }
        if ($sent && $this->cancel !== '') {
            [$cancel, $this->cancel] = [$this->cancel, ''];
            $sent = $this->write($cancel, 0);
        }
        $this->marks->encodeSamples();
        if ($sent && ($count = $this->marks->count()) > 0) {
            $sent = $this->write($this->marks->take(isset($this->hello['pushes'])), $count);
        }
        return $sent;
    }

    /** Takes the next message and its number of marks, or nothing to go on with the last one. */
    private function write(string $message, int $count): bool
    {
        if ($message !== '') {
            $this->connection->put($message);
            $this->marksInFlight = $count;
        }
        $debt = $this->open + $this->marks->count();
        $this->connection->write($debt, $debt + $this->marksInFlight);
        $this->marks->reserve($unsent = $this->connection->unsent());
        return $unsent === 0;
    }

    private function dial(): bool
    {
        if ($this->trouble !== null) {
            $this->trouble = null;
            $this->marks->discard();
            $this->marks->reserve(0);
        }
        if (($this->connection = $this->finder->connect()) === null) {
            return false;
        }
        $this->connectedAt = $this->lookedAt = hrtime(true);
        $this->mustGreet = $this->mustWatch = $this->isOurs = $this->connection->isNew;
        $this->marks->inherit($this->connection->inheritedDebt);
        return true;
    }

    private function fail(NoProfile $trouble): void
    {
        if ($this->connection !== null && hrtime(true) - $this->connectedAt >= self::STEADY_NS) {
            $this->delay = self::FIRST_DELAY_NS;
        }
        $this->close();
        $this->marks->discard();
        $this->trouble = $trouble;
        $this->cancel = '';
        $this->retryAt = hrtime(true) + $this->delay;
        $this->delay = min(2 * $this->delay, self::LAST_DELAY_NS);
    }
}
