/* Writes nettrace streams for tests, in any version and layout. */
#ifndef TESTS_UNIT_DECODERS_WRITER_H
#define TESTS_UNIT_DECODERS_WRITER_H

#include "core/varint.h"

#define WRITER_PID 4681
#define WRITER_START 1000 /* ticks, at 2024-02-29 12:34:56.789 UTC */

struct layout {
    unsigned version;
    unsigned pointer_size;
    bool compressed;
    uint64_t frequency; /* 0 for a tick each nanosecond */
};

struct row {
    uint32_t type;
    uint32_t writer;
    uint32_t sequence;
    uint32_t thread;
    uint32_t stack;
    bool sorted;
    uint8_t activity[16];
    uint64_t ticks;
};

struct position {
    uint32_t thread;
    uint32_t sequence;
};

struct writer {
    struct layout layout;
    struct buffer out;
    struct buffer payload; /* of the next event; writing the event empties it */
    struct buffer rows;    /* of the event block that is open */
    struct row last;
    size_t last_size;
    uint32_t labels;
};

/* Every combination of version, pointer size and compression. */
#define LAYOUT_COUNT 12
struct layout layout_at(size_t index);

void put_number(struct buffer *out, uint64_t value, size_t size);
void put_utf16(struct buffer *out, const char *text);

struct writer writer_begin(struct layout layout);
void writer_type(struct writer *writer, uint32_t type, const char *provider, uint32_t id,
                 const char *name);
void writer_stack(struct writer *writer, uint32_t id, const uint64_t *frames, size_t depth);
void writer_event(struct writer *writer, struct row row);

/* Ends the open event block. Writing any other block does so too. */
void writer_flush(struct writer *writer);

/* `flags` exist only in version 6. */
void writer_sequence_point(struct writer *writer, uint64_t ticks, uint32_t flags,
                           const struct position *positions, size_t count);

/* These write nothing before version 6. `name` may be NULL. */
void writer_thread(struct writer *writer, uint32_t thread, uint32_t pid, const char *name);
void writer_remove_thread(struct writer *writer, struct position position);

/* A block of any content, of a kind numbered as in version 6. Frees `body`. */
void writer_block(struct writer *writer, unsigned kind, struct buffer *body);

void writer_end(struct writer *writer);
void writer_free(struct writer *writer);

#endif
