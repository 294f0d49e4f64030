/* A bounded list of stretches of time, oldest first: a buffer of struct time_range. The last may be
 * open, and then ends at TIME_LATEST. When the list is full, the oldest makes room. */
#ifndef SESSION_TIME_LIST_H
#define SESSION_TIME_LIST_H

#include "core/coverage.h"

#define TIME_LIST_MAX 4096

/* The last stretch if it is open, or else NULL. It is borrowed until the list next changes. */
struct time_range *time_list_borrow_open(const struct buffer *list);

void time_list_begin(struct buffer *list, int64_t time);

/* Ends the open stretch, if there is one, and not before its start. */
void time_list_end(struct buffer *list, int64_t time);

/* Adds a stretch that is not empty, or lengthens the last if it starts before that is over. */
void time_list_add(struct buffer *list, struct time_range range);

#endif
