/* Dates the bytes of files that tell no time, by watching them grow.
 *
 * A line of a perf map that reuses an address must not take effect before the old code has stopped
 * running, nor after the new has begun. Whoever reads the map may be busy, so a thread that does
 * nothing else notes its size every few milliseconds while it is written. Any thread may call. */
#ifndef SESSION_NAMES_WRITE_WATCH_H
#define SESSION_NAMES_WRITE_WATCH_H

#include <sys/types.h>

#include "core/buffer.h"

struct write_watch;

/* The bytes from the size before up to this one were written at `since`, or soon after. */
struct write_stamp {
    off_t size;
    int64_t since;
};

/* Its thread starts with its first file. NULL when out of memory. */
struct write_watch *write_watch_create(void);

/* All files must have been removed. `watch` may be NULL, here and below. */
void write_watch_destroy(struct write_watch *watch);

/* `fd` must stay open until it is removed. Returns a handle, or 0 if it cannot be watched. */
int write_watch_add(struct write_watch *watch, int fd);
void write_watch_remove(struct write_watch *watch, int handle);

/* Replaces `stamps` (struct write_stamp) by those since the last call, up to the present. */
void write_watch_take(struct write_watch *watch, int handle, struct buffer *stamps);

#endif
