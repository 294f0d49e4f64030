/* What the backends call a target's runtime, and which of its frames are the user's own code. */
#ifndef PROTO_PLATFORM_H
#define PROTO_PLATFORM_H

#include "core/links.h"

struct platform {
    const char *sentry;     /* as in "csharp" */
    const char *frame_type; /* OpenTelemetry's, for its language's frames; "" if it has none */
};

const struct platform *platform_of(const struct link *link);

/* Writes what the frame is a part of: its module, its file's name, or its class. It is "" for
 * our own words, and for a function with none of those. */
void platform_write_module(char *out, size_t capacity, const struct frame *frame);

/* `prefixes` has commas between them, and is matched against the function, its module and its file.
 * If it is empty, all is the user's but the runtime and what package managers install. */
bool platform_is_in_app(const struct platform *platform, const struct frame *frame,
                        const char *prefixes);

#endif
