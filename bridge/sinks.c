/* All of a bridge's sinks. */
#include "bridge/sinks.h"

#include "bridge/sink.h"

#include "core/limit.h"

static size_t sink_count(const struct sinks *sinks)
{
    return BUFFER_COUNT(&sinks->list, struct sink *);
}

static struct sink *sink_at(const struct sinks *sinks, size_t index)
{
    return BUFFER_ITEMS(&sinks->list, struct sink *)[index];
}

bool sinks_read_settings(struct sinks *sinks, const struct settings *settings, struct error *error)
{
    size_t count = BUFFER_COUNT(&settings->sinks, const char *);

    if (count > LIMIT_SINKS)
        return error_set(error, ERROR_INVALID, "--sink: there may be at most %d", LIMIT_SINKS);
    if (count && !buffer_reserve(&sinks->list, count * sizeof(struct sink *)))
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        struct sink *sink =
            sink_create(BUFFER_ITEMS(&settings->sinks, const char *)[i], settings->history,
                        settings->period ? settings->period : DEFAULT_PERIOD, error);

        if (!sink)
            return false;
        buffer_append(&sinks->list, &sink, sizeof(struct sink *));
    }
    return true;
}

bool sinks_start(struct sinks *sinks, struct engine *engine, struct error *error)
{
    for (size_t i = 0; i < sink_count(sinks); i++) {
        if (!sink_start(sink_at(sinks, i), engine, error))
            return false;
    }
    return true;
}

void sinks_write_status(void *sinks, struct buffer *out)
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
        sink_stop(sink_at(sinks, i));
    sinks->stopped = true;
}

void sinks_close(struct sinks *sinks)
{
    sinks_stop(sinks);
    for (size_t i = 0; i < sink_count(sinks); i++) {
        sink_wait(sink_at(sinks, i));
        sink_destroy(sink_at(sinks, i));
    }
    buffer_free(&sinks->list);
}
