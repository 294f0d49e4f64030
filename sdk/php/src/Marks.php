<?php

declare(strict_types=1);

namespace Flametap;

/**
 * The marks and samples that wait for the socket.
 *
 * A sample may arrive between any two statements. It therefore waits in a list of its own, and
 * gets its frame numbers only in `encodeSamples`, which Link never enters twice at once.
 *
 * @internal
 */
final class Marks
{
    // The protocol's limit, less room for one mark.
    private const CAPACITY = (1 << 20) - (4 << 10);

    private string $bytes = '';
    private int $count = 0;
    private int $room = self::CAPACITY;
    private int $lost = 0;
    private int $lostSince = 0;

    /** @var list<array{int, int, int, list<string>}> */
    private array $samples = [];

    /** @var array<string, int> The batch's frames. */
    private array $frames = [];

    public function __construct(private readonly int $thread)
    {
    }

    public function add(int $type, int $flags, int $key, string $rest = '', ?int $time = null): bool
    {
        $time ??= \hrtime(true);
        if (\strlen($this->bytes) >= $this->room) {
            $this->lostSince = $this->lost++ === 0 ? $time : $this->lostSince;
            return false;
        }
        $this->bytes .= \pack('CCvVPP', $type, $flags, 24 + \strlen($rest), $this->thread, $time, $key)
            . $rest;
        $this->count++;
        return true;
    }

    /** @param list<string> $stack FRAME marks, leaf first. */
    public function addSample(int $kind, int $weight, array $stack): void
    {
        $this->samples[] = [$kind, $weight, \hrtime(true), $stack];
    }

    /** Tells of what earlier requests lost, before anything of this one. */
    public function inherit(int $lost): void
    {
        if ($lost > 0) {
            $this->bytes = pack('CCvVPP', Wire::LOST, 0, 24, 0, hrtime(true), $lost) . $this->bytes;
            $this->count += $lost;
        }
    }

    public function size(): int
    {
        return \strlen($this->bytes);
    }

    /** How many the bridge has yet to get or to hear of. */
    public function count(): int
    {
        return $this->count + $this->lost;
    }

    /** What was taken but is not sent yet counts against the limit. */
    public function reserve(int $unsent): void
    {
        $this->room = self::CAPACITY - $unsent;
    }

    public function encodeSamples(): void
    {
        $samples = $this->samples;
        $this->samples = [];
        foreach ($samples as [$kind, $weight, $time, $stack]) {
            $numbers = [];
            foreach ($stack as $frame) {
                if (!isset($this->frames[$frame]) && \strlen($this->bytes) < $this->room) {
                    $this->frames[$frame] = \count($this->frames);
                    $this->bytes .= $frame;
                }
                // If a frame did not fit, neither does the sample.
                $numbers[] = $this->frames[$frame] ?? 0;
            }
            $this->add(Wire::SAMPLE, $kind, $weight, \pack('v*', ...$numbers), $time);
        }
    }

    /** All that it holds, as one message. */
    public function take(bool $pushes): string
    {
        $until = \hrtime(true);
        $this->encodeSamples();
        $bytes = $this->bytes;
        $lost = $this->lost;
        $this->bytes = '';
        $this->frames = [];
        $this->count = $this->lost = 0;
        if ($lost > 0) {
            $bytes .= \pack('CCvVPP', Wire::LOST, 0, 24, 0, $this->lostSince, $lost);
        }
        if ($pushes) {
            $bytes .= \pack('CCvVPP', Wire::PUSHED, 0, 24, $this->thread, $until, 0);
        }
        return \pack('VCP', 9 + \strlen($bytes), 2, $until) . $bytes;
    }

    /** Discards what it holds, and what is added until the next `reserve`. */
    public function discard(): void
    {
        $this->bytes = '';
        $this->samples = $this->frames = [];
        $this->count = $this->lost = $this->room = 0;
    }
}
