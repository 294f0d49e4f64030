<?php

declare(strict_types=1);

namespace Flametap;

/**
 * Stacks as FRAME marks, leaf first, with the names that PHP's perf map gives the same functions.
 *
 * @internal
 */
final class Stack
{
    public const MAX_DEPTH = 512;

    private const LOADERS = ['include', 'include_once', 'require', 'require_once', 'eval'];

    /**
     * Takes the backtrace of a timer's callback. Each entry names a function, and the place from
     * which it was called, so a function's own place is in the entry before it.
     *
     * @param list<array<string, mixed>> $trace
     * @return list<string>
     */
    public static function fromTrace(array $trace): array
    {
        $frames = [];
        foreach ($trace as $depth => $callee) {
            $call = $trace[$depth + 1] ?? null;
            $file = $callee['file'] ?? '';
            if (($call['class'] ?? null) === Timer::class && $call['function'] === 'fire') {
                // Excimer's threads tend to get their turn while a sample is being sent.
                $frames = [];
            } elseif ($call === null && \count($trace) >= self::MAX_DEPTH) {
                $frames[] = self::frame('[truncated]');
            } elseif ($call !== null || $file !== '') {
                $frames[] = self::frame(self::name($call, $file), $file, $callee['line'] ?? 0, $file === '');
            }
        }
        return $frames ?: self::unsampled();
    }

    /** @return list<string> */
    public static function unsampled(): array
    {
        return [self::frame('[unsampled]')];
    }

    /** @param array<string, mixed>|null $call */
    private static function name(?array $call, string $file): string
    {
        $function = $call['function'] ?? 'include';
        $class = $call['class'] ?? null;
        if ($class === null && \in_array($function, self::LOADERS, true)) {
            return '{main} (' . \basename($file) . ')';
        }
        if (\str_contains($function, '{closure')) {
            return '{closure} (' . \basename($file) . ')';
        }
        // An anonymous class has its address after a NUL.
        return $class === null ? $function : \explode("\0", $class, 2)[0] . "::$function";
    }

    private static function frame(string $name, string $file = '', int $line = 0, bool $native = false): string
    {
        $texts = Wire::text($name, 1023) . "\0" . Wire::text($file, 1023);
        return \pack('CCvVPP', Wire::FRAME, (int) $native, 24 + \strlen($texts), 0, 0, $line) . $texts;
    }
}
