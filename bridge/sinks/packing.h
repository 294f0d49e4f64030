/* Turns a window into parcels, for the kinds of sink whose backends take profiles: it asks for one
 * for each service and kind, makes up for rests, thins it, and cuts it until each piece fits. */
#ifndef BRIDGE_SINKS_PACKING_H
#define BRIDGE_SINKS_PACKING_H

#include "bridge/sinks/arrears.h"
#include "bridge/sinks/sink_kind.h"
#include "proto/format.h"

/* A part of a profile, which has rows. */
struct piece {
    const struct profile *profile;
    const struct target_info *target; /* one of those that it is of; all have the same labels */
    const struct window *window;
    struct format_options options;
    size_t number; /* how many pieces of the same profile came before it */
};

struct packing {
    /* The kind sets these. But for the size, a limit of 0 is none. */
    const struct format *format;
    /* Fills in a zeroed parcel's buffers, and returns its size as the backend measures that. */
    size_t (*pack)(void *state, const struct piece *piece, struct parcel *parcel);
    bool (*wants)(void *state, const struct profile *profile); /* NULL if it wants them all */
    uint64_t max_size;
    size_t max_rows;
    uint64_t max_samples;
    int64_t max_duration; /* of a profile that is in order of time */
    bool each_target;     /* targets are never merged */
    bool counts;          /* the format has no weights, so it is thinned even without a rate */
    bool linked;          /* although the format does not ask for that */
    bool scales;       /* for rests, by bridge/sinks/arrears.h; the option `scale` overrides it */
    bool spares_spans; /* when it does */
    struct format_options options;

    const struct sink_spec *spec;
    struct arrears arrears;
};

/* Reads the options max_size and scale, and those of the format. */
bool packing_open(struct packing *packing, const struct sink_spec *spec, const char *format,
                  struct error *error);

void packing_close(struct packing *packing);

/* Packs a set of kinds, unless the sink's query names one. `state` is passed to pack(). */
void packing_collect(struct packing *packing, void *state, struct sink *sink,
                     const struct window *window, unsigned kinds);

/* Appends the piece in the packing's format. Check out->failed. */
void packing_write(const struct packing *packing, const struct piece *piece, struct buffer *out);

#endif
