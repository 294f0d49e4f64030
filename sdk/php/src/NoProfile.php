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
}
