<?php

declare(strict_types=1);

namespace Flametap;

/**
 * One of Excimer's timers, taking one kind of sample.
 *
 * Its first sample is due at a random point of the first period, so a request of any length is
 * sampled in proportion to it. ExcimerProfiler would choose that point with mt_rand(), which the
 * application may have seeded, and in some versions always chooses the period's end.
 *
 * @internal
 */
final class Timer
{
    public const CPU = 0;
    public const WALL = 1;

    private readonly \ExcimerTimer $timer;
    private int $firstDue = PHP_INT_MAX;
    private int $fired = 0;
    private int $reported = 0;

    /** @param \Closure(int, int, list<string>): void $report Takes a kind, a weight and a stack. */
    public function __construct(
        private readonly int $kind,
        private readonly int $period,
        private readonly \Closure $report,
    ) {
        $this->timer = new \ExcimerTimer();
        $this->timer->setEventType($kind === self::CPU ? EXCIMER_CPU : EXCIMER_REAL);
        $this->timer->setPeriod($period / 1e9);
        $this->timer->setCallback($this->fire(...));
    }

    public function start(): void
    {
        $delay = random_int(1, $this->period);
        $this->fired = $this->reported = 0;
        $this->timer->setInterval($delay / 1e9);
        $this->timer->start();
        $this->firstDue = $this->now() + $delay;
    }

    /** Reports the samples that are due but have not come, or short requests would lack them. */
    public function settle(): void
    {
        // With threads, getrusage() counts the other requests too.
        if (($this->kind === self::CPU && PHP_ZTS) || ($since = $this->now() - $this->firstDue) < 0) {
            return;
        }
        $this->reportUpTo(intdiv($since, $this->period) + 1, Stack::unsampled());
    }

    public function stop(): void
    {
        $this->timer->stop();
    }

    private function fire(int $periods): void
    {
        $trace = \debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS, Stack::MAX_DEPTH);
        $this->fired += $periods;
        if ($this->kind === self::CPU) {
            // getrusage() also counts Excimer's own threads, so it drifts from the timer's clock.
            $nextDue = $this->now() + (int) ($this->timer->getTime() * 1e9);
            $this->firstDue = $nextDue - $this->fired * $this->period;
        }
        $this->reportUpTo($this->fired, Stack::fromTrace($trace));
    }

    /** @param list<string> $stack */
    private function reportUpTo(int $periods, array $stack): void
    {
        if (($new = $periods - $this->reported) > 0) {
            $this->reported = $periods;
            ($this->report)($this->kind, $new * $this->period, $stack);
        }
    }

    private function now(): int
    {
        if ($this->kind === self::WALL) {
            return hrtime(true);
        }
        $used = getrusage();
        return ($used['ru_utime.tv_sec'] + $used['ru_stime.tv_sec']) * 1_000_000_000
            + ($used['ru_utime.tv_usec'] + $used['ru_stime.tv_usec']) * 1000;
    }
}
