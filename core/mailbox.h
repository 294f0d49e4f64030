/* Passes owned messages from any thread to one reader, in order. Posting never waits for it. */
#ifndef CORE_MAILBOX_H
#define CORE_MAILBOX_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "core/error.h"

/* The first member of every message. */
struct letter {
    struct letter *next;
    size_t bytes; /* what the message holds, so that senders can bound the backlog */
};

struct mailbox {
    int fd; /* readable while letters wait */
    pthread_mutex_t lock;
    struct letter *first;
    struct letter *last;
    atomic_size_t bytes;
};

bool mailbox_open(struct mailbox *mailbox, struct error *error);

/* The mailbox must be empty, with nobody left to post. */
void mailbox_close(struct mailbox *mailbox);

void mailbox_post(struct mailbox *mailbox, struct letter *letter);

/* All the waiting letters, oldest first and linked by `next`, or NULL. */
struct letter *mailbox_take(struct mailbox *mailbox);

/* The bytes that wait. */
size_t mailbox_backlog(const struct mailbox *mailbox);

/* Whether more than `most` bytes wait, or more than there is memory for. */
bool mailbox_is_full(const struct mailbox *mailbox, size_t most);

#endif
