/* What an SDK says of itself as it connects. */
#ifndef CORE_HELLO_H
#define CORE_HELLO_H

#include "core/query.h"

/* It owns its text, which is clean, and may be moved by assignment. */
struct hello {
    struct query names; /* only its tags, which are the target's labels, and its arena */
    bool pushes[2];     /* by kind - KIND_CPU */
    const char *sampler;
    int64_t push_delay;

    /* The bridge adds these. */
    uint32_t pid;
    uint64_t owner;
    uint64_t session; /* if it is known, and its process has since been seen to be the owner's */
    const struct buffer *labels; /* struct tag: the bridge's own, which outlive the engine */
    size_t tag_values;           /* the most for one key */
};

static inline void hello_free(struct hello *hello)
{
    query_free(&hello->names);
}

#endif
