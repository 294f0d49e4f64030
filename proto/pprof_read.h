/* Reads a pprof profile, which is no longer compressed. Each of its sample types is an event. */
#ifndef PROTO_PPROF_READ_H
#define PROTO_PPROF_READ_H

#include "core/cursor.h"
#include "core/import.h"

/* Whether a file that begins with these bytes is one. The format has no magic number. */
bool pprof_is_at(const struct buffer *head);

/* Samples may come before the tables that they refer to, so a file is read twice. */
#define PPROF_PASSES 2

struct pprof_reader;

/* Its tables may take `memory` bytes once they are unpacked. NULL when out of memory. */
struct pprof_reader *pprof_reader_create(struct import *import, size_t memory);
void pprof_reader_destroy(struct pprof_reader *reader);

/* Moves `bytes` past some whole fields, or leaves it if there is none. Errors read well after
 * "cannot read FILE: ", and only destroying may follow one. */
bool pprof_read_some(struct pprof_reader *reader, struct cursor *bytes, struct error *error);

/* The file has ended, with `left` bytes that were not taken. */
bool pprof_end_pass(struct pprof_reader *reader, size_t left, struct error *error);

#endif
