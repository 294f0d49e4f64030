/* A client of one Redis server. It connects when it needs to, and again after a failure.
 * Its calls block, so it belongs to one thread that has nothing else to do. */
#ifndef BRIDGE_FLEET_REDIS_H
#define BRIDGE_FLEET_REDIS_H

#include <hiredis/hiredis.h>

#include "bridge/sinks/url.h"
#include "core/clock.h"

#define REDIS_PASSWORD_VARIABLE "FLAMETAP_REDIS_PASSWORD"

/* How long a server may take to connect or answer, beyond what a command tells it to block. */
#define REDIS_PATIENCE (5 * SECOND)

/* What it points to must outlive the client. */
struct redis_options {
    const struct url *url; /* redis://[USER@]HOST[:PORT][/DATABASE], or rediss:// for TLS */
    const char *password;  /* or NULL. It is in no message. */
    const char *variable;  /* where the password comes from, for messages */
    const char *authority; /* a file of certificates to trust, or NULL for the system's */
};

struct redis;

/* Checks the options, and connects to nothing yet. */
struct redis *redis_create(struct redis_options options, struct error *error);
void redis_destroy(struct redis *redis);

/* Queues a command for the next redis_reply(). `format` is that of hiredis: words, with %s for text
 * and %b for a pointer and a size_t. A failure to queue is told by redis_reply(). */
void redis_queue(struct redis *redis, const char *format, ...);
void redis_queue_words(struct redis *redis, size_t count, const char **words);

/* Sends all that is queued, and returns the reply to the oldest command that has had none, for the
 * caller to free with freeReplyObject(). It gives up at `deadline`, or when the descriptor
 * `interrupt` is readable; that may be -1.
 *
 * NULL after any failure, an error reply too. The connection is then closed and the queue emptied,
 * and the commands without a reply may or may not have run. The error names the server. Its code is
 * ERROR_INVALID if the server refused the command or the password. */
redisReply *redis_reply(struct redis *redis, int64_t deadline, int interrupt, struct error *error);

#endif
