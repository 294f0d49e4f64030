<?php

declare(strict_types=1);

namespace Flametap;

/** Why there is none. The reason is the bridge's error code, `unavailable` or `timeout`. */
final class NoProfile extends \RuntimeException
{
    public function __construct(public readonly string $reason, string $message)
    {
        parent::__construct($message);
    }

    /** Nothing went wrong: that kind was not being sampled, as in a rest of the schedule. */
    public function notProfiled(): bool
    {
        return $this->reason === 'not_profiled';
    }
}
