/* Reads the nettrace container, versions 4 to 6, and knows no provider's payloads.
 *
 * What the container itself says goes to the sink: EVENT_HEADER, EVENT_THREAD_NAME, EVENT_LOSS and
 * EVENT_WATERMARK. Recorded events go to the handler, with their references resolved. */
#ifndef DECODERS_NETTRACE_H
#define DECODERS_NETTRACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/cursor.h"
#include "core/error.h"
#include "core/event.h"

#define NETTRACE_GUID_SIZE 16

/* A metadata row. Its text is clean. */
struct nettrace_type {
    const char *provider;
    const char *name;
    uint32_t id;
};

struct nettrace_stack {
    uint64_t key; /* a nonzero hash of the frames */
    uint32_t depth;
    bool cut;          /* it was deeper than EVENT_MAX_DEPTH */
    uint64_t frames[]; /* leaf first */
};

/* Borrowed for the length of one call. */
struct nettrace_record {
    uint32_t thread;
    int64_t time;                       /* never less than that of its writer's last record */
    const struct nettrace_stack *stack; /* never NULL */
    const uint8_t *activity;            /* a GUID; zeros for none */
    struct cursor payload;
};

struct nettrace_handler {
    /* Called once for each metadata row. Records of kind 0 are skipped. Returning false, with
     * `error` set, refuses the whole stream. */
    bool (*classify)(const struct nettrace_type *type, uint32_t *kind, struct error *error);
    /* Takes consecutive records of one kind, and returns how many of them were malformed. */
    size_t (*read)(void *context, uint32_t kind, struct nettrace_record *records, size_t count);
    void *context;
    struct event_sink sink;
};

struct nettrace;

/* These four keep the contract of their namesakes in decoders/eventpipe.h. */
struct nettrace *nettrace_create(const struct nettrace_handler *handler);
void nettrace_destroy(struct nettrace *reader);
bool nettrace_feed(struct nettrace *reader, const uint8_t *bytes, size_t size, struct error *error);
bool nettrace_finish(struct nettrace *reader, struct error *error);

/* As in EVENT_HEADER, and 0 before it. */
uint32_t nettrace_pid(const struct nettrace *reader);

/* The bytes of a pointer in a payload. */
uint32_t nettrace_pointer_size(const struct nettrace *reader);

#endif
