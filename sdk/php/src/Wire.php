<?php

declare(strict_types=1);

namespace Flametap;

/**
 * The socket's encodings. None of them changes json_last_error() or preg_last_error(), because
 * a sample can interrupt the application just before it reads those.
 *
 * @internal
 */
final class Wire
{
    /** The id under which the bridge tells of its windows. */
    public const WINDOWS = 'windows';

    public const BEGIN = 1;
    public const END = 2;
    public const SWITCH = 3;
    public const NAME = 4;
    public const TAG = 5;
    public const LOST = 6;
    public const FRAME = 7;
    public const SAMPLE = 8;
    public const PUSHED = 9;

    private const MAX_REQUEST = 64 << 10;

    /** Without NUL, and cut between characters. The bridge mends what is not UTF-8. */
    public static function text(string $text, int $limit = 255): string
    {
        if (\strlen($text) > $limit) {
            $end = $limit;
            while ($end > $limit - 3 && (\ord($text[$end]) & 0xc0) === 0x80) {
                $end--;
            }
            $text = \substr($text, 0, $end);
        }
        return \strtr($text, "\0", ' ');
    }

    /** Of a tag, a label or an option. */
    public static function value(string|int|float|bool|\Stringable|null $value): string
    {
        return \is_bool($value) ? ($value ? 'true' : 'false') : (string) $value;
    }

    public static function tag(string $key, string|int|float|bool|\Stringable|null $value): string
    {
        return self::text($key) . "\0" . self::text(self::value($value));
    }

    /** The bytes of an id in hexadecimal, or null if it is none. */
    public static function id(?string $hex, int $digits): ?string
    {
        $valid = $hex !== null && \strlen($hex) === $digits
            && \strspn($hex, '0123456789abcdefABCDEF') === $digits && \trim($hex, '0') !== '';
        return $valid ? (string) \hex2bin($hex) : null;
    }

    /**
     * @param array<string, mixed>|\stdClass $value
     * @throws NoProfile
     */
    public static function request(string $id, string $action, array|\stdClass $value): string
    {
        $flags = JSON_THROW_ON_ERROR | JSON_INVALID_UTF8_SUBSTITUTE | JSON_UNESCAPED_UNICODE;
        $json = json_encode(['id' => $id, $action => $value], $flags);
        if (($size = strlen($json)) > self::MAX_REQUEST) {
            $most = self::MAX_REQUEST;
            throw new NoProfile('limit', "the $action message has $size bytes; the most is $most");
        }
        return pack('V', $size) . $json;
    }

    /**
     * @return array<mixed>
     * @throws NoProfile
     */
    public static function reply(string $json): array
    {
        try {
            $reply = json_decode($json, true, flags: JSON_THROW_ON_ERROR);
        } catch (\JsonException) {
            $reply = null;
        }
        if (!is_array($reply) || !is_string($reply['id'] ?? null)) {
            throw new NoProfile('unavailable', 'the bridge sent something that is not a reply');
        }
        return $reply;
    }

    /**
     * A window that is over is no rest, because the news of the next may still be on its way.
     *
     * @param array<mixed> $reply
     */
    public static function isRest(array $reply): bool
    {
        $kinds = $reply['window']['kinds'] ?? null;
        $until = $reply['window']['until'] ?? 0;
        $isOver = is_numeric($until) && $until > 0 && $until / 1e9 < microtime(true);
        return is_array($kinds) && !in_array('cpu', $kinds, true) && !$isOver;
    }
}
