/* An import: what the reader of another tool's profile writes to, whatever the format.
 *
 * The reader offers each sample's event, and if that is the chosen one pushes its frames and emits
 * it. A frame is kept once, as a site, and samples are passed on and not kept. So memory grows with
 * the number of functions, not with the file. */
#ifndef CORE_IMPORT_H
#define CORE_IMPORT_H

#include "core/bad_lines.h"
#include "core/counted.h"
#include "core/excerpt.h"
#include "core/recording.h"

#define IMPORT_MAX_EVENTS 256

struct import_frame {
    struct excerpt name;   /* if it is empty, the frame is [module] or [unknown] */
    struct excerpt module; /* a file's name or its path */
    enum frame_kind kind;
    uint64_t address; /* by which a map could name a frame that has no name; else 0 */
    struct excerpt file;
    uint32_t first_line; /* of the function */
};

struct import_site {
    struct recorded_site site;
    uint64_t address; /* as in its frame; but without `keeps_addresses` only 0 or 1 */
};

struct import_sample {
    uint64_t weight;  /* in the unit of the event */
    uint64_t samples; /* how many were recorded, or 0 if the file tells only the weight */
    int64_t time;     /* in nanoseconds; 0 if unknown, and so for the ids */
    uint32_t pid;
    uint32_t thread;
    struct excerpt thread_name;
};

struct import_event {
    char name[QUERY_MAX_TEXT];
    uint64_t offers; /* how many stacks have it, or 0 if all do */
};

/* Set the members up to `context`, and zero the rest. */
struct import {
    const char *wanted_event; /* NULL for the first that is offered */
    bool periods;         /* a sample of an event other than time weighs its period, and not 1 */
    bool keeps_addresses; /* there is a map to name them by */
    /* The sample's frames are in `stack`. */
    void (*take)(void *context, const struct import_sample *sample);
    void *context;

    uint64_t line; /* the number of the one that is being read */
    struct bad_lines bad_lines;
    struct buffer warnings; /* lines of clean text */
    struct losses losses;

    struct buffer events;   /* struct import_event */
    size_t chosen;          /* its position plus one, or 0 */
    struct counted counted; /* what the chosen event's weights are; the reader sets it */
    uint64_t weight;        /* these two are the sums of what was emitted */
    uint64_t samples;
    bool uneven;      /* samples that weigh 1 had different periods */
    int64_t duration; /* for which the samples stand, if they all have the time of its start */

    uint32_t stack[EVENT_MAX_DEPTH]; /* sites, leaf first */
    uint32_t depth;
    bool truncated;

    struct buffer sites; /* struct import_site */
    struct table index;  /* of sites and events, to positions plus one */
    struct table recent; /* see import_find_site() */
    struct arena text;
};

void import_free(struct import *import);

/* Whether this is the event to read. The wanted name may lack the modifiers, as cycles does of
 * cycles:ppp, but only one event is ever chosen. */
bool import_offer(struct import *import, struct excerpt event);

/* Sets the kind, if the name tells it in the manner of folded stacks: read_[k], [blocked]. */
void import_read_kind(struct import_frame *frame);

/* Each returns the site's position plus one; or 0, which stands for [unknown], if it did not fit.
 */
uint32_t import_add_site(struct import *import, const struct import_frame *frame);
uint32_t import_add_line(struct import *import, uint32_t site, struct excerpt file, uint32_t line);

/* Most frames' text has been seen before, so `read` is called only for text that has not. */
uint32_t import_find_site(struct import *import, struct excerpt text,
                          uint32_t (*read)(struct import *import, struct excerpt text));

/* Adds the caller of the last frame. */
static inline void import_push(struct import *import, uint32_t site)
{
    if (import->depth < EVENT_MAX_DEPTH)
        import->stack[import->depth++] = site;
    else
        import->truncated = true;
}

/* Passes the sample on, and empties the stack. False if it was too heavy to be added up. */
bool import_emit(struct import *import, struct import_sample sample);
void import_drop_stack(struct import *import);

/* `site` is not 0. It is borrowed until another is added. */
static inline const struct import_site *import_site(const struct import *import, uint32_t site)
{
    return &BUFFER_ITEMS(&import->sites, struct import_site)[site - 1];
}

#endif
