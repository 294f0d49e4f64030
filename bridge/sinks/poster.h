/* An HTTP client that posts to one URL, over a connection that it keeps. Its calls block, so after
 * it has been set up it belongs to one thread. */
#ifndef BRIDGE_SINKS_POSTER_H
#define BRIDGE_SINKS_POSTER_H

#include "bridge/sinks/sink_kind.h"

struct poster;

struct reply {
    unsigned status;     /* 0 if none came */
    int64_t retry_after; /* or 0 */
    struct buffer *body; /* its first few kilobytes. It lasts until the next post. */
};

/* Posts to the spec's site at the formatted path. It connects to nothing yet. For the main
 * thread. */
struct poster *poster_create(const struct sink_spec *spec, struct error *error, const char *path,
                             ...) __attribute__((format(printf, 3, 4)));

/* Takes NULL too. */
void poster_destroy(struct poster *poster);

/* For every request. False if it would be no valid header; the error then quotes neither part. */
bool poster_add_header(struct poster *poster, const char *name, const char *value,
                       struct error *error);

/* Keeps it out of every message even if the backend repeats it, as the spec's credentials are. */
bool poster_keep_secret(struct poster *poster, const char *secret, struct error *error);

/* It follows no redirect, which might take the credentials elsewhere. It gives up after half a
 * minute, or when `interrupt` is readable. */
struct reply poster_post(struct poster *poster, const struct buffer *body, int interrupt);

/* For a backend that forbids sending again what it has failed on. It posts a `probe` that costs
 * nothing to lose, and is true unless that fails too. Then `receipt` says to retry. */
bool poster_probe(struct poster *poster, const struct buffer *probe, int interrupt,
                  struct receipt *receipt);

/* A header of the last reply, or NULL. `index` counts those of that name. */
const char *poster_header(const struct poster *poster, const char *name, size_t index);

/* Says why the last post failed, with the backend's own `message` if that holds no secret. */
void poster_explain(const struct poster *poster, const char *message, struct error *reason);

static inline bool reply_is_good(struct reply reply)
{
    return reply.status >= 200 && reply.status < 300;
}

#endif
