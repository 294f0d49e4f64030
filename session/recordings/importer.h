/* Makes sessions of another tool's samples, one for each process, as they are read. */
#ifndef SESSION_RECORDINGS_IMPORTER_H
#define SESSION_RECORDINGS_IMPORTER_H

#include "session/hub.h"
#include "session/recordings/saved_map.h"

/* Set `import` as core/import.h says, with importer_take() and this as its context. Set the
 * members up to `memory`, and zero the rest. */
struct importer {
    struct import import;
    struct hub *hub;
    struct saved_map *map; /* may be NULL */
    const char *title;     /* these two are clean text */
    const char *format;
    size_t memory; /* for the distinct stacks and the names of all sessions */

    int64_t last;     /* the time of the last sample */
    uint64_t frames;  /* of all samples */
    uint64_t unnamed; /* those that a map could have named */
    uint64_t mapped;  /* and those that it did */
    uint64_t stacks;
    uint64_t unnamed_leaves;
    bool failed; /* out of memory */
    struct table processes;
    size_t spent;
};

/* The hub may be stepped between calls. */
void importer_take(void *importer, const struct import_sample *sample);

/* Ends the sessions, of which there is at least one, and returns their end. Frees all but
 * `import`. */
int64_t importer_finish(struct importer *importer);

#endif
