<?php

declare(strict_types=1);

namespace Flametap;

/** What a profiled block returned, and its profile. */
final class Block
{
    /** @internal */
    public function __construct(
        public readonly mixed $value,
        private readonly Profile|NoProfile $outcome,
    ) {
    }

    /** @throws NoProfile */
    public function result(): Profile
    {
        return $this->outcome instanceof Profile ? $this->outcome : throw $this->outcome;
    }
}
