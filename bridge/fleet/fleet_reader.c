/* --fleet: a thread for each feed. */
#include "bridge/fleet/fleet_reader.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "bridge/fleet/fleet_feed.h"
#include "core/heap.h"
#include "core/log.h"
#include "core/text.h"
#include "core/thread.h"
#include "core/util.h"

/* Each message makes the engine look at every session, so entries are left to gather. */
#define GATHER_TIME (20 * MILLISECOND)

#define FIRST_BACK_OFF (100 * MILLISECOND)
#define LONGEST_BACK_OFF (2 * SECOND)

struct fleet_reader {
    struct fleet_readers *all;
    struct fleet_feed *feed;
    pthread_t thread;
    bool started;
    atomic_bool ready;
    struct error refusal; /* written before `ready` is set */
};

struct fleet_readers {
    struct engine *engine; /* NULL unless they are running */
    int stop;              /* an eventfd */
    size_t count;
    struct fleet_reader readers[];
};

static bool sends_to_fleet(const struct settings *settings)
{
    for (size_t i = 0; i < BUFFER_COUNT(&settings->sinks, const char *); i++) {
        if (text_after(BUFFER_ITEMS(&settings->sinks, const char *)[i], "fleet="))
            return true;
    }
    return false;
}

struct fleet_readers *fleet_readers_create(const struct settings *settings, struct error *error)
{
    size_t count = BUFFER_COUNT(&settings->fleets, const char *);

    if (count && sends_to_fleet(settings)) {
        error_set(error, ERROR_INVALID,
                  "--fleet: with --sink fleet it could read its own batches and send them again; "
                  "run the reader apart from the bridge");
        return NULL;
    }

    struct fleet_readers *all = heap_calloc(1, sizeof *all + count * sizeof *all->readers);

    if (!all) {
        error_no_memory(error);
        return NULL;
    }
    all->stop = -1;
    for (; all->count < count; all->count++) {
        struct fleet_reader *reader = &all->readers[all->count];

        reader->all = all;
        reader->feed = fleet_feed_create(BUFFER_ITEMS(&settings->fleets, const char *)[all->count],
                                         settings->history, error);
        if (!reader->feed) {
            error_set(error, error->code, "--fleet: %s", error->text);
            fleet_readers_destroy(all);
            return NULL;
        }
    }
    return all;
}

/* False once it is time to stop. */
static bool rest(const struct fleet_readers *all, int64_t time)
{
    return poll(&(struct pollfd){all->stop, POLLIN, 0}, 1, (int)(time / MILLISECOND)) <= 0;
}

/* Says each cause of failure once, and when it is over. `last` is the one that was said. */
static void report(struct fleet_reader *reader, struct error *last, const struct error *error)
{
    if (error && !reader->ready && error->code == ERROR_INVALID)
        reader->refusal = *error;
    else if (error && strcmp(error->text, last->text) != 0)
        log_warning("%s; trying again", error->text);
    else if (!error && last->code)
        log_line("the fleet is being read again");
    *last = error ? *error : (struct error){0};
}

static void *run(void *argument)
{
    struct fleet_reader *reader = argument;
    const struct fleet_readers *all = reader->all;
    struct error last = {0};
    int64_t back_off = 0;

    for (int64_t pause = 0; rest(all, pause);) {
        struct buffer batches = {0};
        struct error error;

        /* Redis holds the backlog, so there is no need to. */
        pause = GATHER_TIME;
        if (engine_has_backlog(all->engine))
            continue;

        enum feed_state state = fleet_feed_read(reader->feed, &batches, all->stop, &error);
        engine_take_batches(all->engine, &batches);
        if (!rest(all, 0))
            break;
        report(reader, &last, state == FEED_FAILED ? &error : NULL);
        back_off =
            state == FEED_FAILED ? MIN(MAX(2 * back_off, FIRST_BACK_OFF), LONGEST_BACK_OFF) : 0;
        pause = MAX(pause, back_off);
        if (state == FEED_BEHIND)
            pause = 0;
        else
            reader->ready = true;
    }
    return NULL;
}

bool fleet_readers_start(struct fleet_readers *all, struct engine *engine, struct error *error)
{
    if (!all->count)
        return true;
    all->stop = eventfd(0, EFD_CLOEXEC);
    if (all->stop < 0)
        return error_set(error, ERROR_LIMIT, "cannot read the fleet: out of descriptors");
    all->engine = engine;
    engine_open_fleet(engine);
    for (size_t i = 0; i < all->count; i++) {
        struct fleet_reader *reader = &all->readers[i];

        reader->started = thread_start(&reader->thread, "fleet", run, reader, error);
        if (!reader->started)
            return false;
    }
    return true;
}

bool fleet_readers_are_ready(const struct fleet_readers *all, struct error *error)
{
    *error = (struct error){0};
    for (size_t i = 0; i < all->count; i++) {
        if (!all->readers[i].ready)
            return false;
        if (all->readers[i].refusal.code) {
            *error = all->readers[i].refusal;
            break;
        }
    }
    return true;
}

void fleet_readers_stop(struct fleet_readers *all)
{
    if (!all->engine)
        return;
    (void)eventfd_write(all->stop, 1);
    for (size_t i = 0; i < all->count; i++) {
        if (all->readers[i].started)
            (void)pthread_join(all->readers[i].thread, NULL);
    }
    engine_close_fleet(all->engine);
    all->engine = NULL;
}

void fleet_readers_destroy(struct fleet_readers *all)
{
    if (!all)
        return;
    fleet_readers_stop(all);
    for (size_t i = 0; i < all->count; i++)
        fleet_feed_destroy(all->readers[i].feed);
    if (all->stop >= 0)
        (void)close(all->stop);
    free(all);
}
