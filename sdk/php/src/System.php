<?php

declare(strict_types=1);

namespace Flametap;

/**
 * What this PHP allows. Hardened hosts list functions in disable_functions, and a call of one of
 * those is an Error, which from auto_prepend_file would fail every page.
 *
 * @internal
 */
final class System
{
    public const FOR_SOCKET = ['fclose', 'fread', 'fwrite', 'getenv', 'getmypid', 'ini_get',
        'memory_get_usage', 'register_shutdown_function', 'restore_error_handler', 'set_error_handler',
        'stream_get_meta_data', 'stream_select', 'stream_set_blocking', 'stream_set_chunk_size',
        'stream_set_read_buffer', 'stream_socket_client', 'usleep', ...(PHP_ZTS ? ['readlink'] : [])];
    public const FOR_EXCIMER = ['clearstatcache', 'debug_backtrace', 'error_log', 'file_get_contents',
        'getrusage', 'scandir', 'stat'];
    public const FOR_HELPER = ['feof', 'file_get_contents', 'is_executable', 'is_file',
        'proc_get_status', 'proc_open', 'proc_terminate'];

    private static ?bool $canMask = null;

    /**
     * The first of the functions that is disabled, or null.
     *
     * @param list<string> $functions
     */
    public static function lacks(array $functions): ?string
    {
        foreach ($functions as $function) {
            if (!\function_exists($function)) {
                return $function;
            }
        }
        return null;
    }

    /** Why Flametap cannot run here, or null. */
    public static function obstacle(): ?string
    {
        if (PHP_OS_FAMILY !== 'Linux' || PHP_INT_SIZE !== 8) {
            return 'Flametap needs 64-bit Linux';
        }
        $function = self::lacks(self::FOR_SOCKET);
        return $function === null ? null : "Flametap needs $function(), which is disabled";
    }

    /**
     * As fwrite(), but with no SIGPIPE. PHP ignores that signal, but a script with pcntl may ask for
     * it between any two writes. Call it inside Quiet.
     *
     * @param resource $stream
     */
    public static function write($stream, string $bytes): int|false
    {
        if (!(self::$canMask ??= self::lacks(['pcntl_sigprocmask', 'pcntl_sigtimedwait']) === null)) {
            return \fwrite($stream, $bytes);
        }
        \pcntl_sigprocmask(SIG_BLOCK, [SIGPIPE], $blocked);
        try {
            $written = \fwrite($stream, $bytes);
            // A failure after some bytes looks like a socket that has filled up.
            if ($written !== 0 && $written !== \strlen($bytes)) {
                \pcntl_sigtimedwait([SIGPIPE], $details, 0, 1);
            }
            return $written;
        } finally {
            if (!\in_array(SIGPIPE, $blocked, true)) {
                \pcntl_sigprocmask(SIG_UNBLOCK, [SIGPIPE]);
            }
        }
    }
}
