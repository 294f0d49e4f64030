<?php

declare(strict_types=1);

namespace Flametap;

/**
 * A private helper's process. A shell starts it and leaves, because a script that waits for all of
 * its children would wait for ever if the helper were one. Call it inside Quiet.
 *
 * @internal
 */
final class Helper
{
    private const SHELL = '/bin/sh';

    // Without the test, the shell would complain on the script's standard error.
    private const SCRIPT = '[ -x "$(command -v "$0")" ] || exit; "$0" "$@" 3>&- & echo $! >&3';

    /** @var resource Does not block. */
    public $output;

    /** @var resource */
    private $process;

    /** Its pid, or 0 if it is our child after all. */
    private int $orphan = 0;

    /** @throws NoProfile */
    public function __construct(string $program)
    {
        $command = [$program, 'helper', '--pid', (string) getmypid()];
        $descriptors = [1 => ['pipe', 'w']];
        if (function_exists('pcntl_waitpid') && function_exists('posix_kill') && is_executable(self::SHELL)) {
            $command = [self::SHELL, '-c', self::SCRIPT, ...$command];
            $descriptors[3] = ['pipe', 'w'];
        }
        $this->process = proc_open($command, $descriptors, $pipes)
            ?: throw new NoProfile('unavailable', "cannot start the helper $program");
        $this->output = $pipes[1];
        stream_set_blocking($this->output, false);
        if (isset($pipes[3])) {
            $this->orphan = (int) fread($pipes[3], 32);
            fclose($pipes[3]);
            while ($this->childRuns()) {
                usleep(100);
            }
        }
    }

    public function isRunning(): bool
    {
        // One that has ended but is not yet reaped has no command line.
        return $this->orphan > 0 ? (bool) file_get_contents("/proc/$this->orphan/cmdline") : $this->childRuns();
    }

    public function kill(): void
    {
        if ($this->orphan > 0) {
            posix_kill($this->orphan, 9);
        } elseif ($this->childRuns()) {
            proc_terminate($this->process, 9);
        }
    }

    private function childRuns(): bool
    {
        return proc_get_status($this->process)['running'];
    }
}
