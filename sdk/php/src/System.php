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

    // Masking a signal costs a third of a transaction, so we look now and then whether we must.
    private const LOOK_NS = 20_000_000;

    private static int $nextLook = 0;
    private static bool $mustMask = false;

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
     * As fwrite(), but with no SIGPIPE. PHP ignores that signal, until a script asks for it.
     * Call it inside Quiet.
     *
     * @param resource $stream
     */
    public static function write($stream, string $bytes): int|false
    {
        if (($now = \hrtime(true)) >= self::$nextLook) {
            self::$nextLook = $now + self::LOOK_NS;
            self::$mustMask = self::lacks(['pcntl_sigprocmask', 'pcntl_sigtimedwait']) === null
                && !self::ignoresSigpipe();
        }
        if (!self::$mustMask) {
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

    /** pcntl_signal_get_handler() says SIG_DFL also where PHP ignores it. */
    private static function ignoresSigpipe(): bool
    {
        $status = function_exists('file_get_contents') ? file_get_contents('/proc/' . getmypid() . '/status') : '';
        $mask = explode("\n", (string) strstr((string) $status, 'SigIgn:'), 2)[0];
        return (intval(substr($mask, -4), 16) & (1 << (SIGPIPE - 1))) !== 0;
    }
}
