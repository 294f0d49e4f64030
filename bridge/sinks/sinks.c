/* All of a bridge's sinks. */
#include "bridge/sinks/sinks.h"

#include "bridge/sinks/sink.h"

#include "core/clock.h"
#include "core/limit.h"

#define LEAVES 0 /* in place of a period */

static size_t sink_count(const struct sinks *sinks)
{
    return BUFFER_COUNT(&sinks->list, struct sink *);
}

static struct sink *sink_at(const struct sinks *sinks, size_t index)
{
    return BUFFER_ITEMS(&sinks->list, struct sink *)[index];
}

bool sinks_check_count(const struct settings *settings, struct error *error)
{
    return BUFFER_COUNT(&settings->sinks, const char *) <= LIMIT_SINKS ||
           error_set(error, ERROR_INVALID, "--sink: there may be at most %d", LIMIT_SINKS);
}

bool sinks_read_settings(struct sinks *sinks, const struct settings *settings, struct error *error)
{
    size_t count = BUFFER_COUNT(&settings->sinks, const char *);

    if (!sinks_check_count(settings, error))
        return false;
    if (count && !buffer_reserve(&sinks->list, count * sizeof(struct sink *)))
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        struct sink *sink = sink_create(BUFFER_ITEMS(&settings->sinks, const char *)[i],
                                        settings->history, settings_period(settings), error);

        if (!sink)
            return false;
        buffer_append(&sinks->list, &sink, sizeof(struct sink *));
    }
    return true;
}

void sinks_list_secrets(const struct sinks *sinks, const char *names[LIMIT_SINKS + 1])
{
    size_t count = 0;

    for (size_t i = 0; i < sink_count(sinks); i++) {
        const char *name = sink_named_variable(sink_at(sinks, i));

        if (name)
            names[count++] = name;
    }
    names[count] = NULL;
}

bool sinks_start(struct sinks *sinks, struct engine *engine, struct error *error)
{
    for (size_t i = 0; i < sink_count(sinks); i++) {
        if (!sink_start(sink_at(sinks, i), engine, error))
            return false;
    }
    return true;
}

static void remove_at(struct buffer *list, size_t index)
{
    struct sink **items = BUFFER_ITEMS(list, struct sink *);

    list->size -= sizeof(struct sink *);
    memmove(items + index, items + index + 1, list->size - index * sizeof(struct sink *));
}

/* Notes the period of each of `sinks` that `next` has too, and leaves only the new in `next`. */
static void match_up(const struct sinks *sinks, struct sinks *next, int64_t periods[LIMIT_SINKS])
{
    for (size_t i = 0; i < sink_count(sinks); i++) {
        for (size_t j = 0; periods[i] == LEAVES && j < sink_count(next); j++) {
            if (!sink_is_like(sink_at(sinks, i), sink_at(next, j)))
                continue;
            periods[i] = sink_period(sink_at(next, j));
            sink_destroy(sink_at(next, j));
            remove_at(&next->list, j);
        }
    }
}

bool sinks_replace(struct sinks *sinks, struct sinks *next, struct engine *engine,
                   struct error *error)
{
    int64_t periods[LIMIT_SINKS] = {LEAVES};
    int64_t now = clock_now();

    match_up(sinks, next, periods);
    if (!buffer_reserve_item(&sinks->list, LIMIT_SINKS * sizeof(struct sink *)) ||
        !buffer_reserve_item(&sinks->leaving, LIMIT_SINKS * sizeof(struct sink *)))
        return error_no_memory(error);
    for (size_t i = 0; i < sink_count(next); i++)
        sink_set_beginning(sink_at(next, i), now);
    if (!sinks_start(next, engine, error))
        return false;
    for (size_t i = sink_count(sinks); i-- > 0;) {
        struct sink *sink = sink_at(sinks, i);

        if (periods[i] != LEAVES) {
            sink_set_period(sink, periods[i]);
            continue;
        }
        sink_stop(sink, now);
        buffer_append(&sinks->leaving, &sink, sizeof(struct sink *));
        remove_at(&sinks->list, i);
    }
    if (next->list.size)
        buffer_append(&sinks->list, next->list.data, next->list.size);
    next->list.size = 0;
    return true;
}

static void release(struct buffer *list, bool all)
{
    for (size_t i = BUFFER_COUNT(list, struct sink *); i-- > 0;) {
        struct sink *sink = BUFFER_ITEMS(list, struct sink *)[i];

        if (!all && !sink_has_flushed(sink))
            continue;
        sink_wait(sink);
        if (!all && sink_is_stuck(sink))
            continue;
        sink_destroy(sink);
        remove_at(list, i);
    }
}

void sinks_tend(struct sinks *sinks)
{
    release(&sinks->leaving, false);
}

void sinks_write_status(const struct sinks *sinks, struct buffer *out)
{
    buffer_append_text(out, "{\"sinks\":[");
    for (size_t i = 0; i < sink_count(sinks); i++) {
        buffer_append(out, ",", i > 0);
        sink_write_status(sink_at(sinks, i), out);
    }
    buffer_append_text(out, "]}\n");
}

void sinks_stop(struct sinks *sinks)
{
    for (size_t i = 0; i < sink_count(sinks) && !sinks->stopped; i++)
        sink_stop(sink_at(sinks, i), clock_now());
    sinks->stopped = true;
}

void sinks_close(struct sinks *sinks)
{
    sinks_stop(sinks);
    release(&sinks->leaving, true);
    release(&sinks->list, true);
    buffer_free(&sinks->leaving);
    buffer_free(&sinks->list);
}
