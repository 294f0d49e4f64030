/* A client of one Redis server. hiredis writes the commands and reads the replies. */
#include "bridge/fleet/redis.h"

#include <stdio.h>
#include <stdlib.h>

#include "bridge/fleet/redis_socket.h"
#include "core/buffer.h"
#include "core/heap.h"
#include "core/limit.h"
#include "core/text.h"
#include "core/units.h"
#include "core/util.h"

#define DEFAULT_PORT 6379
#define MAX_REPLY (256 * MIB)
#define LARGE_BUFFER (256 * KIB)

#if HIREDIS_MAJOR < 1
typedef int list_length;
#else
typedef size_t list_length;
#endif

struct redis {
    struct redis_options options;
    struct redis_peer peer;
    unsigned database;
    struct redis_socket socket;
    redisReader *reader; /* NULL while there is no connection */
    size_t largest;      /* that its buffer has held */
    struct buffer queue; /* commands that have not been sent */
    size_t queued;       /* their number */
    size_t unanswered;   /* of those that have been */

    const redisReplyObjectFunctions *stock; /* how hiredis makes the parts of a reply */
    redisReplyObjectFunctions makers;       /* the same, with make_list() */
    uint64_t values;                        /* that the lists of this reply have announced */
};

struct redis *redis_create(struct redis_options options, struct error *error)
{
    const struct url *url = options.url;
    bool tls = strcmp(url->scheme, "rediss") == 0;
    uint64_t database = 0;

    if ((!tls && strcmp(url->scheme, "redis") != 0) ||
        (url->path[0] && !units_read_count(url->path + 1, 0, INT32_MAX, &database, error))) {
        error_set(error, ERROR_INVALID,
                  "a Redis URL is redis://[USER@]HOST[:PORT][/DATABASE], or rediss:// for TLS");
        return NULL;
    }
    if (options.authority && !tls) {
        error_set(error, ERROR_INVALID, "ca is for TLS, so the URL must begin with rediss://");
        return NULL;
    }

    struct redis *redis = heap_malloc(sizeof *redis);
    if (!redis) {
        error_no_memory(error);
        return NULL;
    }
    *redis = (struct redis){.options = options,
                            .peer = {url->address, tls, options.authority},
                            .database = (unsigned)database,
                            .socket.fd = -1};
    if (url->address.port < 0)
        redis->peer.address.port = DEFAULT_PORT;
    return redis;
}

static void disconnect(struct redis *redis)
{
    redis_socket_close(&redis->socket);
    if (redis->reader)
        redisReaderFree(redis->reader);
    redis->reader = NULL;
    redis->unanswered = 0;
}

void redis_destroy(struct redis *redis)
{
    if (!redis)
        return;
    disconnect(redis);
    buffer_free(&redis->queue);
    free(redis);
}

static void take_command(struct redis *redis, char *command, long long size)
{
    if (size < 0) {
        redis->queue.failed = true;
        return;
    }
    buffer_append(&redis->queue, command, (size_t)size);
    redis->queued++;
    redisFreeCommand(command);
}

void redis_queue(struct redis *redis, const char *format, ...)
{
    char *command = NULL;
    va_list arguments;

    va_start(arguments, format);
    int size = redisvFormatCommand(&command, format, arguments);
    va_end(arguments);
    take_command(redis, command, size);
}

void redis_queue_words(struct redis *redis, size_t count, const char **words)
{
    char *command = NULL;
    long long size = redisFormatCommandArgv(&command, (int)count, words, NULL);

    take_command(redis, command, size);
}

/* hiredis makes room for as many values as a list announces, and each takes twenty times its bytes.
 */
static void *make_list(const redisReadTask *task, list_length length)
{
    struct redis *redis = task->privdata;

    redis->values += (uint64_t)length;
    return redis->values <= LIMIT_REDIS_VALUES ? redis->stock->createArray(task, length) : NULL;
}

/* hiredis 0.14 aborts if it is refused memory as it shrinks its buffer, so it is told never to, and
 * a new reader takes the place of a large one. On failure the old one stays. */
static bool renew_reader(struct redis *redis)
{
    redisReader *reader = redisReaderCreate();

    if (!reader)
        return false;
    if (redis->reader)
        redisReaderFree(redis->reader);
    redis->reader = reader;
    redis->largest = 0;
    redis->stock = reader->fn;
    redis->makers = *redis->stock;
    redis->makers.createArray = make_list;
    reader->fn = &redis->makers;
    reader->privdata = redis;
    reader->maxbuf = 0;
    return true;
}

static redisReply *receive(struct redis *redis, struct error *error)
{
    char bytes[64 * KIB];
    void *next = NULL;

    redis->values = 0;
    for (size_t total = 0; redisReaderGetReply(redis->reader, &next) == REDIS_OK;) {
        redisReply *reply = next;

        if (reply && reply->type != REDIS_REPLY_ERROR)
            return reply;
        if (reply) {
            if (text_after(reply->str, "NOAUTH"))
                error_set(error, ERROR_INVALID, "it wants a password; set %s",
                          redis->options.variable);
            else
                error_set(error, text_after(reply->str, "LOADING") ? ERROR_FAILED : ERROR_INVALID,
                          "it said %s", reply->str);
            freeReplyObject(reply);
            return NULL;
        }

        size_t size = redis_socket_read(&redis->socket, bytes, sizeof bytes, error);
        total += size;
        if (total > MAX_REPLY)
            error_set(error, ERROR_LIMIT, "its reply is larger than %zu MB", MAX_REPLY / MIB);
        if (!size || total > MAX_REPLY)
            return NULL;
        (void)redisReaderFeed(redis->reader, bytes, size);
        redis->largest = MAX(redis->largest, redis->reader->len);
    }
    if (redis->values > LIMIT_REDIS_VALUES)
        error_set(error, ERROR_LIMIT, "its reply has more than %d values", LIMIT_REDIS_VALUES);
    else
        error_set(error, ERROR_FAILED, "its reply is not Redis's: %s", redis->reader->errstr);
    return NULL;
}

/* Runs one command ahead of the queue. */
static bool run_first(struct redis *redis, int count, const char **words, struct error *error)
{
    char *command = NULL;
    long long size = redisFormatCommandArgv(&command, count, words, NULL);

    if (size < 0)
        return error_no_memory(error);

    bool sent = redis_socket_write(&redis->socket, command, (size_t)size, error);
    redisFreeCommand(command);

    redisReply *reply = sent ? receive(redis, error) : NULL;
    if (!reply)
        return false;
    freeReplyObject(reply);
    return true;
}

static bool log_in(struct redis *redis, struct error *error)
{
    const char *password = redis->options.password ? redis->options.password : "";
    const char *user = redis->options.url->user;

    if (!user[0] && !password[0])
        return true;
    if (user[0] ? run_first(redis, 3, (const char *[]){"AUTH", user, password}, error)
                : run_first(redis, 2, (const char *[]){"AUTH", password}, error))
        return true;
    /* A server that does not know the command repeats its arguments. */
    if (error->code == ERROR_INVALID)
        error_set(error, ERROR_INVALID, "it refused the user or the password; check %s",
                  redis->options.variable);
    return false;
}

static bool reconnect(struct redis *redis, struct error *error)
{
    char database[16];

    disconnect(redis);
    if (!renew_reader(redis))
        return error_no_memory(error);
    (void)snprintf(database, sizeof database, "%u", redis->database);
    return redis_socket_open(&redis->socket, &redis->peer, error) && log_in(redis, error) &&
           (!redis->database || run_first(redis, 2, (const char *[]){"SELECT", database}, error));
}

static bool send_queue(struct redis *redis, struct error *error)
{
    /* Servers drop idle clients, which is no reason to fail the next command. */
    bool lacking =
        !redis->reader || (!redis->unanswered && redis_socket_is_abandoned(&redis->socket));

    if (redis->queue.failed)
        return error_no_memory(error);
    if (lacking && !reconnect(redis, error))
        return false;
    redis->unanswered += redis->queued;
    return redis_socket_write(&redis->socket, redis->queue.data, redis->queue.size, error);
}

redisReply *redis_reply(struct redis *redis, int64_t deadline, int interrupt, struct error *error)
{
    redis->socket.deadline = deadline;
    redis->socket.interrupt = interrupt;

    redisReply *reply = send_queue(redis, error) ? receive(redis, error) : NULL;
    buffer_free(&redis->queue);
    redis->queued = 0;
    if (reply) {
        if (!--redis->unanswered && redis->largest > LARGE_BUFFER &&
            redis->reader->pos == redis->reader->len)
            (void)renew_reader(redis);
        return reply;
    }
    disconnect(redis);
    error_set(error, error->code, "cannot use Redis at %s: %s",
              address_write(&redis->peer.address).text, error->text);
    return NULL;
}
