/* Reads a pprof profile, which is no longer compressed. Each of its sample types is an event. */
#ifndef PROTO_PPROF_READ_H
#define PROTO_PPROF_READ_H

#include "core/import.h"

/* Whether a file that begins with these bytes is one. The format has no magic number. */
bool pprof_is_at(const struct buffer *head);

/* The message may take `memory` bytes. Errors read well after "cannot read FILE: ". */
bool pprof_read(struct import *import, const struct buffer *file, size_t memory,
                struct error *error);

#endif
