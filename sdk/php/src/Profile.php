<?php

declare(strict_types=1);

namespace Flametap;

/** A file in the format that was asked for. */
final class Profile implements \Stringable
{
    /** @param list<string> $notes Sentences about estimates, losses and gaps. */
    public function __construct(
        public readonly string $data,
        public readonly string $contentType,
        public readonly array $notes,
    ) {
    }

    /**
     * @internal
     * @param array<mixed> $reply
     * @throws NoProfile
     */
    public static function fromReply(array $reply): self
    {
        $file = $reply['file'] ?? null;
        $data = is_string($file['data'] ?? null) ? base64_decode($file['data'], true) : false;
        $contentType = $file['content_type'] ?? '';
        $notes = $file['notes'] ?? [];
        if ($data === false || !is_string($contentType) || !is_array($notes)) {
            throw new NoProfile('failed', "the bridge's reply holds no profile");
        }
        return new self($data, $contentType, $notes);
    }

    public function __toString(): string
    {
        return $this->data;
    }
}
