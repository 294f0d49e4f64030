<?php

declare(strict_types=1);

namespace Flametap;

/**
 * Keeps PHP's warnings from the application. The @ operator would not: it still calls the
 * application's error handler, which may throw, and it changes error_get_last().
 *
 * @internal
 */
final class Quiet
{
    /**
     * @template T
     * @param \Closure(): T $work
     * @return T
     */
    public static function call(\Closure $work): mixed
    {
        set_error_handler(static fn (): bool => true);
        try {
            return $work();
        } finally {
            restore_error_handler();
        }
    }
}
