<?php

declare(strict_types=1);

namespace Flametap;

/**
 * Finds a shared bridge, or for a command-line script starts a private helper. A pool's workers
 * start none, because each would have its own and lose it with the request.
 *
 * @internal
 */
final class Finder
{
    private const SHARED = '/run/flametap/socket';
    private const READY_NS = 10_000_000_000;

    /** @var resource|null */
    private $process = null;

    /** @var resource|null The helper's output, until it is ready. */
    private $output = null;

    private string $line = '';
    private int $deadline = 0;

    public function __construct(private readonly ?string $socket, private readonly ?string $helper)
    {
    }

    /**
     * Null while a helper is starting. Call it inside Quiet.
     *
     * @throws NoProfile
     */
    public function connect(): ?Connection
    {
        if ($this->output !== null) {
            return $this->awaitHelper();
        }
        $isScript = PHP_SAPI === 'cli';
        $address = $this->socket ?: getenv('FLAMETAP_SOCKET');
        try {
            return Connection::open($address ?: self::SHARED, !$isScript);
        } catch (NoProfile $absent) {
            if ($address || !$isScript) {
                throw $absent;
            }
        }
        if ($this->process !== null && proc_get_status($this->process)['running']) {
            try {
                return $this->connectToHelper();
            } catch (NoProfile) {
                proc_terminate($this->process, 9);
                throw new NoProfile('unavailable', 'the helper takes no connections');
            }
        }
        $this->startHelper();
        return null;
    }

    private function startHelper(): void
    {
        $program = $this->helper ?: getenv('FLAMETAP_HELPER')
            ?: self::onPath('flametap-helper') ?? self::onPath('flametap');
        if ($program === null || $program === 'none' || !function_exists('proc_open')) {
            throw new NoProfile('unavailable', 'no bridge listens on ' . self::SHARED
                . ', and no helper can be started; set FLAMETAP_SOCKET or FLAMETAP_HELPER');
        }
        $command = [$program, 'helper', '--pid', (string) getmypid()];
        $this->process = proc_open($command, [1 => ['pipe', 'w']], $pipes)
            ?: throw new NoProfile('unavailable', "cannot start the helper $program");
        $this->output = $pipes[1];
        stream_set_blocking($this->output, false);
        $this->line = '';
        $this->deadline = hrtime(true) + self::READY_NS;
    }

    private function awaitHelper(): ?Connection
    {
        $this->line .= fread($this->output, 256);
        $whole = str_contains($this->line, "\n");
        if (!$whole && !feof($this->output) && hrtime(true) < $this->deadline) {
            return null;
        }
        fclose($this->output);
        $this->output = null;
        return $this->connectToHelper();
    }

    private function connectToHelper(): Connection
    {
        $line = (string) strstr($this->line, "\n", true);
        if (str_starts_with($line, 'ready ') && $line !== 'ready ') {
            return Connection::open(substr($line, strlen('ready ')), false);
        }
        if (proc_get_status($this->process)['running']) {
            proc_terminate($this->process, 9);
        }
        throw new NoProfile('unavailable', 'the helper did not become ready');
    }

    private static function onPath(string $name): ?string
    {
        foreach (explode(':', (string) getenv('PATH')) as $folder) {
            if ($folder !== '' && is_file("$folder/$name") && is_executable("$folder/$name")) {
                return "$folder/$name";
            }
        }
        return null;
    }
}
