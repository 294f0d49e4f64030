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

    private ?Helper $process = null;
    private bool $starting = false;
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
        if ($this->starting) {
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
        if ($this->process?->isRunning()) {
            try {
                return $this->connectToHelper();
            } catch (NoProfile) {
                // It is not killed, as the pid may be another's by now. Without a client it ends.
            }
        }
        $this->startHelper();
        return null;
    }

    private function startHelper(): void
    {
        $this->process = null;
        if (($program = $this->program()) === null) {
            throw new NoProfile('unavailable', 'no bridge listens on ' . self::SHARED
                . ', and no helper can be started; set FLAMETAP_SOCKET or FLAMETAP_HELPER');
        }
        $this->process = new Helper($program);
        $this->starting = true;
        $this->line = '';
        $this->deadline = hrtime(true) + self::READY_NS;
    }

    private function awaitHelper(): ?Connection
    {
        $this->line .= fread($this->process->output, 256);
        $whole = str_contains($this->line, "\n");
        if (!$whole && !feof($this->process->output) && hrtime(true) < $this->deadline) {
            return null;
        }
        fclose($this->process->output);
        $this->starting = false;
        return $this->connectToHelper();
    }

    private function connectToHelper(): Connection
    {
        $line = (string) strstr($this->line, "\n", true);
        if (str_starts_with($line, 'ready ') && $line !== 'ready ') {
            return Connection::open(substr($line, strlen('ready ')), false);
        }
        $this->process->kill();
        $this->process = null;
        throw new NoProfile('unavailable', 'the helper did not become ready');
    }

    private function program(): ?string
    {
        $choice = $this->helper ?: getenv('FLAMETAP_HELPER');
        if ($choice === 'none' || System::lacks(System::FOR_HELPER) !== null) {
            return null;
        }
        return $choice ?: self::onPath('flametap-helper') ?? self::onPath('flametap');
    }

    private static function onPath(string $name): ?string
    {
        foreach (explode(':', (string) getenv('PATH')) as $folder) {
            if (str_starts_with($folder, '/') && is_file("$folder/$name") && is_executable("$folder/$name")) {
                return "$folder/$name";
            }
        }
        return null;
    }
}
