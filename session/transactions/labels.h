/* A name, a status and tags as one immutable value, kept once and shared.
 * Thousands of requests to one route so cost one pointer each. NULL is the empty value. */
#ifndef SESSION_TRANSACTIONS_LABELS_H
#define SESSION_TRANSACTIONS_LABELS_H

#include "core/buffer.h"
#include "core/event.h"
#include "core/table.h"

/* Clean text has no control characters, so these cannot be the key of a tag. */
#define LABEL_NAME "\x01"
#define LABEL_STATUS "\x02"

struct labels;

/* A zeroed pool is empty. All its values must be put back before it is freed. */
struct label_pool {
    struct table by_hash;
    struct buffer scratch;
    size_t bytes;
};

void label_pool_free(struct label_pool *pool);

/* Replaces *labels by a value that also has the span's name, status and tags, subject to their
 * rank. Text is cut to QUERY_MAX_TEXT. False if something did not fit. */
bool labels_update(struct label_pool *pool, struct labels **labels, const struct event_span *span);
struct labels *labels_get(struct labels *labels);
void labels_put(struct label_pool *pool, struct labels *labels);

/* The value of `key`, or "". */
const char *labels_find(const struct labels *labels, const char *key);

/* Visits the tags: start with *position at 0 and go on until false. */
bool labels_next_tag(const struct labels *labels, size_t *position, struct tag *tag);

/* The bytes of its text. */
size_t labels_size(const struct labels *labels);

#endif
