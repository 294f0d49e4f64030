/* The frames and stacks that one connection has been sent, so that each is sent only once.
 * Both ends number them in the order of sending. When there are too many, both start afresh. */
#ifndef PROTO_DICTIONARY_H
#define PROTO_DICTIONARY_H

#include "core/profile.h"
#include "proto/flametap.pb-c.h"

#define DICTIONARY_LIMIT 65536 /* frames and stacks together; one profile alone may exceed it */
#define DEEPEST_STACK (EVENT_MAX_DEPTH + 1)

/* It borrows the frame's text. NULL when out of memory. */
Flametap__V1__Frame *dictionary_make_frame(struct arena *arena, const struct frame *frame);

/* A kind that we do not know reads as FRAME_MANAGED. */
enum frame_kind dictionary_frame_kind(const char *name);

/* Zeroed is empty. */
struct dictionary {
    struct table numbers; /* the hash of a frame or a stack -> its number + 1 */
    uint32_t frames;
    uint32_t stacks;
    bool must_reset;
};

void dictionary_free(struct dictionary *dictionary);

/* Writes to `numbers` the number of each row's stack, and returns what the other end must learn
 * first, or NULL for nothing. That borrows from the profile. Check arena->failed afterwards, and
 * if it is set or the message is not sent, set `must_reset`. */
Flametap__V1__Dictionary *dictionary_extend(struct dictionary *dictionary,
                                            const struct profile *profile, uint32_t *numbers,
                                            struct arena *arena);

#endif
