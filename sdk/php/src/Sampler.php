<?php

declare(strict_types=1);

namespace Flametap;

/**
 * Takes wall and CPU samples with Excimer.
 *
 * @internal
 */
final class Sampler
{
    private const DEFAULT_RATE = 100;
    private const MIN_RATE = 1 / 86400;
    private const MAX_RATE = 1000;
    private const SECONDS = ['' => 1, 'ms' => 1e-3, 's' => 1, 'm' => 60, 'h' => 3600];

    /** @var list<Timer> */
    private array $timers = [];

    private function __construct(private readonly int $period)
    {
    }

    /** Null if Excimer is not loaded or the rate is 0. The default is that of the environment. */
    public static function create(?float $rate): ?self
    {
        if (!extension_loaded('excimer') || !function_exists('getrusage')) {
            return null;
        }
        $rate ??= self::parseRate((string) getenv('FLAMETAP_RATE'));
        return $rate > 0 ? new self((int) (1e9 / min(max($rate, self::MIN_RATE), self::MAX_RATE))) : null;
    }

    /** @param \Closure(int, int, list<string>): void $report */
    public function start(\Closure $report): void
    {
        $this->timers = Quiet::call(fn (): array => [
            new Timer(Timer::WALL, $this->period, $report),
            new Timer(Timer::CPU, $this->period, $report),
        ]);
    }

    public function isRunning(): bool
    {
        return $this->timers !== [];
    }

    public function settle(): void
    {
        foreach ($this->timers as $timer) {
            $timer->settle();
        }
    }

    public function stop(): void
    {
        // A forked child has no timers, and Excimer warns of that.
        foreach ($this->timers as $timer) {
            Quiet::call($timer->stop(...));
        }
        $this->timers = [];
    }

    /** As the bridge reads it: `100`, or `1/60s`. */
    private static function parseRate(string $text): float
    {
        if ($text === '') {
            return self::DEFAULT_RATE;
        }
        [$count, $time] = explode('/', $text, 2) + [1 => '1'];
        $amount = rtrim($time, 'smh');
        $unit = self::SECONDS[substr($time, strlen($amount))] ?? null;
        if (is_numeric($count) && $count >= 0 && is_numeric($amount) && $amount > 0 && $unit !== null) {
            return $count / $amount / $unit;
        }
        error_log('flametap: FLAMETAP_RATE is not a rate such as 100 or 1/60s; using ' . self::DEFAULT_RATE);
        return self::DEFAULT_RATE;
    }
}
