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
    private const QUIET_NS = PHP_SAPI === 'cli' ? 250_000_000 : 20_000_000;
    private const LOOKOUT_SECONDS = 0.2;
    private const SECONDS = ['ms' => 1e-3, 's' => 1, 'm' => 60, 'min' => 60, 'h' => 3600];

    /** @var list<Timer> */
    private array $timers = [];

    /** Tells a script when to look whether a rest is over. A server looks at its next request. */
    private ?\ExcimerTimer $lookout = null;

    /** Null while it is stopped. */
    private ?bool $resting = null;

    /** @var \Closure(int, int, list<string>): void */
    private \Closure $report;

    /** @var \Closure(): bool */
    private \Closure $isResting;

    private function __construct(private readonly int $period)
    {
    }

    /** Null if Excimer is not to be used. The default rate is that of the environment. */
    public static function create(?float $rate): ?self
    {
        if (!extension_loaded('excimer') || System::lacks(System::FOR_EXCIMER) !== null) {
            return null;
        }
        // A child that is forked while one of Excimer's threads holds a lock hangs, and PHP has no
        // hook before a fork. So a script that could fork has to ask for Excimer.
        $default = PHP_SAPI === 'cli' && function_exists('pcntl_fork') ? 0 : self::DEFAULT_RATE;
        $rate ??= self::parseRate((string) getenv('FLAMETAP_RATE')) ?? $default;
        // A script ends right after its last sample, so it must be able to see that thread end.
        if (!($rate > 0) || (PHP_SAPI === 'cli' && Quiet::call(self::threads(...)) === [])) {
            return null;
        }
        return new self((int) (1e9 / min(max($rate, self::MIN_RATE), self::MAX_RATE)));
    }

    /**
     * @param \Closure(int, int, list<string>): void $report
     * @param \Closure(): bool $isResting
     */
    public function start(\Closure $report, \Closure $isResting): void
    {
        $this->report = $report;
        $this->isResting = $isResting;
        $this->turn($isResting());
    }

    public function isRunning(): bool
    {
        return $this->resting !== null;
    }

    /** Rests, or samples again, if the bridge now says so. */
    public function look(): void
    {
        if ($this->resting !== null && ($this->isResting)() !== $this->resting) {
            $this->turn(!$this->resting);
        }
    }

    public function settle(): void
    {
        foreach ($this->resting ? [] : $this->timers as $timer) {
            $timer->settle();
        }
    }

    public function stop(): void
    {
        $this->resting = null;
        if ($this->timers === [] && $this->lookout === null) {
            return;
        }
        // A forked child has no timers, and Excimer warns of that.
        Quiet::call(function (): void {
            $this->stopTimers();
            // Each sample has a thread, which aborts the process if it outlives Excimer's shutdown.
            $deadline = hrtime(true) + self::QUIET_NS;
            while (self::anotherThreadRuns() && hrtime(true) < $deadline) {
                usleep(100);
            }
        });
        $this->timers = [];
        $this->lookout = null;
    }

    /** Timers are used again, because each holds a timer of the kernel's until it is collected. */
    private function turn(bool $resting): void
    {
        $this->resting = $resting;
        Quiet::call(function () use ($resting): void {
            $this->stopTimers();
            if (!$resting) {
                $this->startTimers();
            } elseif (PHP_SAPI === 'cli') {
                $this->lookout ??= new \ExcimerTimer();
                $this->lookout->setPeriod(self::LOOKOUT_SECONDS);
                $this->lookout->setCallback(fn () => $this->look());
                $this->lookout->start();
            }
        });
    }

    private function startTimers(): void
    {
        $report = function (int $kind, int $weight, array $stack): void {
            ($this->report)($kind, $weight, $stack);
            $this->look();
        };
        $this->timers = $this->timers
            ?: [new Timer(Timer::WALL, $this->period, $report), new Timer(Timer::CPU, $this->period, $report)];
        foreach ($this->timers as $timer) {
            $timer->start();
        }
    }

    private function stopTimers(): void
    {
        foreach ([...$this->timers, $this->lookout] as $timer) {
            $timer?->stop();
        }
    }

    /** Not /proc/self, which PHP's cache of paths resolves to the parent in a forked child. */
    private static function folder(): string
    {
        return '/proc/' . getmypid() . '/task';
    }

    /**
     * Empty if open_basedir hides them.
     *
     * @return array<string>
     */
    private static function threads(): array
    {
        return array_diff(scandir(self::folder()) ?: [], ['.', '..']);
    }

    private static function anotherThreadRuns(): bool
    {
        // A server pays this for each request, so it looks only where there are more threads than
        // its own and the timers' one. A folder has two links, and one for each folder in it.
        if (PHP_SAPI !== 'cli') {
            clearstatcache();
            if (PHP_ZTS || (stat(self::folder())['nlink'] ?? 0) <= 2 + 2) {
                return false;
            }
        }
        $threads = self::threads();
        foreach (array_diff($threads, [getmypid()]) as $thread) {
            $status = (string) file_get_contents(self::folder() . "/$thread/stat");
            if (!str_starts_with((string) strrchr($status, ')'), ') S')) {
                return true;
            }
        }
        // The timers' thread may have started another before it went to sleep.
        return self::threads() !== $threads;
    }

    /** As in `100`, `100Hz`, `100/s` or `1/60s`. */
    private static function parseRate(string $text): ?float
    {
        if ($text === '') {
            return null;
        }
        $found = preg_match('~^(\d+(?:\.\d+)?)(?:(?i:Hz)|/(\d+(?:\.\d+)?)?(ms|s|min|m|h))?$~', $text, $parts);
        [, $count, $amount, $unit] = $parts + ['', '', '', 's'];
        if ($found && ($amount === '' || $amount > 0)) {
            return $count / ($amount ?: 1) / self::SECONDS[$unit];
        }
        error_log('flametap: FLAMETAP_RATE is ignored, because it is not a rate such as 100 or 1/60s');
        return null;
    }
}
