/* Puts the kernel's intervals into history, as wall records.
 *
 * An open interval is a record that grows with the source's watermark. It is cut into a closed one
 * every few seconds, so a thread that sleeps costs one record in that time. */
#ifndef SESSION_HISTORY_INTERVALS_H
#define SESSION_HISTORY_INTERVALS_H

#include "session/history/history.h"

void intervals_add(struct history *history, uint32_t thread, int64_t time,
                   const struct event_interval *interval);

/* The open intervals have lasted up to `time`. */
void intervals_advance(struct history *history, int64_t time);

#endif
