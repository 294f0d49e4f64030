/* The id by which Sentry joins a target's spans to its continuous profile. An SDK and a sink each
 * work it out for themselves, so it depends on nothing but who the target is. */
#ifndef CORE_PROFILER_ID_H
#define CORE_PROFILER_ID_H

#include <stddef.h>
#include <stdint.h>

struct hex_id {
    char text[33];
};

/* The arguments are those of struct target_info. */
struct hex_id profiler_id_of(const char *host, uint32_t pid, int64_t started);

/* An id in the shape of a random UUID, which is the same for the same arguments. */
struct hex_id hex_id_derive(const char *text, const void *bytes, size_t size);

#endif
