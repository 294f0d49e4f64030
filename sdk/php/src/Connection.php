<?php

declare(strict_types=1);

namespace Flametap;

/**
 * A socket that never blocks, and that in a server's worker outlives the request.
 *
 * PHP forgets all else between requests, and a request can die anywhere. What the next one must
 * know is therefore kept in the one number that stays with a persistent stream: its chunk size,
 * which an unbuffered socket does not use. That memo says whether a message is half written or
 * half read, how many marks are lost if the request gets no further, and whether sampling rests.
 *
 * Every method throws NoProfile if the connection has failed. Call them inside Quiet.
 *
 * @internal
 */
final class Connection
{
    private const MAX_ADDRESS = 107;

    // A new stream's chunk size is below both.
    private const TORN = 1 << 20;
    private const WHOLE = self::TORN + 1;
    private const MAX_DEBT = 1 << 29;

    /** Nobody has said hello on it. */
    public readonly bool $isNew;

    /** The marks that earlier requests lost. */
    public readonly int $inheritedDebt;

    /** By the last window that the bridge has told of. */
    public bool $resting;

    private int $debt;
    private string $output = '';
    private string $input = '';
    private bool $partlyWritten = false;

    /** Still true on entry if a fatal error or a signal's exception came in the middle. */
    private bool $changing = false;

    /** @param resource $stream */
    private function __construct(private $stream, int $memo)
    {
        $this->isNew = $memo < self::TORN;
        $this->debt = $this->inheritedDebt = max(0, $memo - self::WHOLE) >> 1;
        $this->resting = (bool) (max(0, $memo - self::WHOLE) & 1);
        if ($this->isNew) {
            stream_set_blocking($stream, false);
            stream_set_read_buffer($stream, 0);
        }
    }

    public static function open(string $address, bool $persistent): self
    {
        $abstract = $address[0] === '@';
        if (strlen($address) > self::MAX_ADDRESS + (int) $abstract) {
            // PHP would connect to what is left after cutting it.
            throw new NoProfile('unavailable', "cannot connect to $address: the name is too long");
        }
        $url = 'unix://' . ($abstract ? "\0" . substr($address, 1) : $address);
        // PHP takes all abstract names for the same persistent stream, the application's too.
        $flags = STREAM_CLIENT_CONNECT | ($persistent && !$abstract ? STREAM_CLIENT_PERSISTENT : 0);
        $stream = stream_socket_client($url, $number, $why, 0, $flags);
        if ($stream === false) {
            throw new NoProfile('unavailable', "cannot connect to $address: $why");
        }
        $memo = stream_set_chunk_size($stream, self::TORN);
        $connection = new self($stream, $memo);
        if ($connection->isNew || ($memo !== self::TORN && $connection->isAlive())) {
            return $connection;
        }
        $connection->close();
        return self::open($address, $persistent);
    }

    /** Only when it is idle. */
    public function put(string $message): void
    {
        $this->output = $message;
    }

    public function unsent(): int
    {
        return \strlen($this->output);
    }

    /** Writes what the socket takes. Takes the marks at stake if that is all of it, and if not. */
    public function write(int $debtIfSent, int $debtIfNot): void
    {
        $this->beginChange();
        $written = $this->output === '' ? 0 : System::write($this->stream, $this->output);
        if ($written === false) {
            throw new NoProfile('unavailable', 'the bridge closed the connection');
        }
        $this->output = \substr($this->output, $written);
        $this->partlyWritten = $this->output !== '' && ($this->partlyWritten || $written > 0);
        $this->debt = $this->output === '' ? $debtIfSent : $debtIfNot;
        $this->endChange();
    }

    /**
     * The next reply, if all of it has come.
     *
     * @return array<mixed>|null
     */
    public function read(): ?array
    {
        $this->beginChange();
        while (($missing = $this->missing()) > 0) {
            $more = (string) fread($this->stream, min($missing, 64 << 10));
            if ($more === '') {
                if (stream_get_meta_data($this->stream)['eof']) {
                    throw new NoProfile('unavailable', 'the bridge closed the connection');
                }
                $this->endChange();
                return null;
            }
            $this->input .= $more;
        }
        $reply = Wire::reply(substr($this->input, 4));
        $this->input = '';
        if (in_array($reply['id'], ['', 'hello'], true) && is_string($reply['error']['message'] ?? null)) {
            throw new NoProfile('unavailable', "the bridge hung up: {$reply['error']['message']}");
        }
        if ($reply['id'] === Wire::WINDOWS) {
            $this->resting = Wire::isRest($reply);
        } elseif (is_array($reply['targets'][0] ?? null)) {
            $this->resting = Wire::isRest($reply['targets'][0]);
        }
        $this->endChange();
        return $reply;
    }

    /** Reads the replies that nobody waits for. */
    public function drain(): void
    {
        while ($this->read() !== null) {
            continue;
        }
    }

    public function wait(int $nanoseconds): void
    {
        $readable = [$this->stream];
        $writable = $this->output === '' ? [] : $readable;
        $others = [];
        // It refuses descriptors above 1023.
        if (stream_select($readable, $writable, $others, 0, intdiv($nanoseconds, 1000)) === false) {
            usleep(1000);
        }
    }

    public function close(): void
    {
        if (is_resource($this->stream)) {
            fclose($this->stream);
        }
    }

    /** PHP's own check of a persistent socket is fooled by a reply that nobody has read. */
    private function isAlive(): bool
    {
        try {
            $this->drain();
            return true;
        } catch (NoProfile) {
            return false;
        }
    }

    private function missing(): int
    {
        if (strlen($this->input) < 4) {
            return 4 - strlen($this->input);
        }
        $size = unpack('V', $this->input)[1];
        if (strlen($this->input) === 4 && $size > self::largestReply()) {
            throw new NoProfile('limit', "a reply of $size bytes does not fit in memory_limit");
        }
        return 4 + $size - strlen($this->input);
    }

    /** It is held as JSON, as base64 and as bytes, and running out of memory is fatal. */
    private static function largestReply(): int
    {
        $setting = (string) ini_get('memory_limit');
        $unit = ['k' => 1 << 10, 'm' => 1 << 20, 'g' => 1 << 30][strtolower(substr($setting, -1))] ?? 1;
        $limit = (int) $setting * $unit;
        return $limit <= 0 ? 1 << 30 : max(16 << 10, intdiv($limit - memory_get_usage(true), 4));
    }

    private function beginChange(): void
    {
        if ($this->changing || !\is_resource($this->stream)) {
            throw new NoProfile('unavailable', 'a message to the bridge was interrupted');
        }
        $this->changing = true;
        \stream_set_chunk_size($this->stream, self::TORN);
    }

    private function endChange(): void
    {
        $this->changing = false;
        if (!$this->partlyWritten && $this->input === '') {
            $memo = \min($this->debt, self::MAX_DEBT) << 1 | (int) $this->resting;
            \stream_set_chunk_size($this->stream, self::WHOLE + $memo);
        }
    }
}
