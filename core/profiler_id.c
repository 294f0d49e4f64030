/* The id by which Sentry joins a target's spans to its continuous profile. */
#include "core/profiler_id.h"

#include <string.h>

#include "core/table.h"
#include "core/text.h"

struct hex_id hex_id_derive(const char *text, const void *bytes, size_t size)
{
    uint64_t halves[] = {hash_bytes(bytes, size, hash_text(text, 1)),
                         hash_bytes(bytes, size, hash_text(text, 2))};
    uint8_t uuid[16];
    struct hex_id id;

    memcpy(uuid, halves, sizeof uuid);
    uuid[6] = (uuid[6] & 0x0f) | 0x40;
    uuid[8] = (uuid[8] & 0x3f) | 0x80;
    text_to_hex(id.text, uuid, sizeof uuid);
    return id;
}

struct hex_id profiler_id_of(const char *host, uint32_t pid, int64_t started)
{
    int64_t identity[] = {pid, started};

    return hex_id_derive(host, identity, sizeof identity);
}
