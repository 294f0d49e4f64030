/* Bounds the distinct values of tags, so that a request id in a tag cannot crowd out history or
 * flood a backend with series. A value's place is free again once it has left history. */
#ifndef SESSION_TRANSACTIONS_TAG_VALUES_H
#define SESSION_TRANSACTIONS_TAG_VALUES_H

#include "core/event.h"
#include "core/table.h"

#define TAG_OTHER "[other]"

/* Zeroed is empty. */
struct tag_values {
    struct table by_key; /* hash -> struct table: the hash of a value -> when it was last used */
    size_t count;        /* of all values */
};

void tag_values_free(struct tag_values *values);
size_t tag_values_bytes(const struct tag_values *values);

enum tag_verdict {
    TAG_FITS,
    TAG_TOO_MANY_VALUES,
    TAG_TOO_MANY_KEYS,
};

/* `most` is for one key. `time` is above 0. */
enum tag_verdict tag_values_admit(struct tag_values *values, struct tag tag, size_t most,
                                  int64_t time);

/* Forgets those that were last used by `horizon`. */
void tag_values_prune(struct tag_values *values, int64_t horizon);

#endif
