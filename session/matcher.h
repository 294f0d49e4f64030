/* Finds the processes that a pattern names, and hands each to the roster once. */
#ifndef SESSION_MATCHER_H
#define SESSION_MATCHER_H

#include "core/table.h"
#include "session/roster.h"

/* Set the first two members. */
struct matcher {
    struct roster *roster;
    const struct roster_options *options;
    struct table tried; /* the matches that were dealt with; the owner frees it */
};

/* Attaches to the new matches. Each refusal but the last is logged, and that one is left in
 * `error`, whose code is otherwise ERROR_NONE. Returns how many were attached. */
size_t matcher_attach(struct matcher *matcher, const char *pattern, struct error *error);

#endif
