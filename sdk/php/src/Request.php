<?php

declare(strict_types=1);

namespace Flametap;

/**
 * What PHP says of the request or the script that is running.
 *
 * @internal
 */
final class Request
{
    private const METHODS = ['CONNECT', 'DELETE', 'GET', 'HEAD', 'OPTIONS', 'PATCH', 'POST', 'PUT',
        'QUERY', 'TRACE'];
    private const FATAL = E_ERROR | E_PARSE | E_CORE_ERROR | E_COMPILE_ERROR | E_USER_ERROR
        | E_RECOVERABLE_ERROR;

    /** It never holds what the client chose, which could be a secret or differ every time. */
    public static function name(): string
    {
        return ltrim(self::method() . ' ' . basename(self::entry()));
    }

    /** @return array<string, string> */
    public static function tags(): array
    {
        return array_filter(['entry' => self::entry(), 'http.method' => self::method()]);
    }

    /** @return array{?string, bool} The trace's id, and whether it is sampled. */
    public static function trace(): array
    {
        $fields = explode('-', self::variable('HTTP_TRACEPARENT'), 5);
        $flags = $fields[3] ?? '';
        return strlen($flags) === 2 ? [$fields[1], (intval($flags, 16) & 1) === 1] : [null, false];
    }

    /** @return array{int|null, bool} The status, and whether it failed. */
    public static function outcome(): array
    {
        $fatal = ((error_get_last()['type'] ?? 0) & self::FATAL) !== 0;
        $status = http_response_code() ?: null;
        return [$status, $fatal || $status >= 500];
    }

    private static function entry(): string
    {
        $script = self::variable('SCRIPT_FILENAME');
        if ($script === '' || $script[0] === '/' || System::lacks(['realpath', ...System::FOR_SOCKET])) {
            return $script;
        }
        return Quiet::call(static fn () => realpath($script)) ?: $script;
    }

    private static function method(): string
    {
        $method = PHP_SAPI === 'cli' ? '' : self::variable('REQUEST_METHOD');
        return $method === '' || in_array($method, self::METHODS, true) ? $method : 'HTTP';
    }

    private static function variable(string $name): string
    {
        return is_string($_SERVER[$name] ?? null) ? $_SERVER[$name] : '';
    }
}
