/* A schedule: which kinds are sampled in turn. */
#include "core/schedule.h"

#include <inttypes.h>
#include <string.h>

#include "core/units.h"
#include "core/util.h"

#define REST "sleep"
#define BLANKS " \t"
#define MAX_ENTRY_TEXT 128

static char *trim(char *text)
{
    size_t length = strlen(text);

    while (length && strchr(BLANKS, text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, BLANKS);
}

static bool read_kinds(char *text, unsigned *kinds, struct error *error)
{
    bool joined = strchr(text, '+');

    for (char *word; (word = strsep(&text, "+"));) {
        enum kind kind;

        word = trim(word);
        if (strcmp(word, REST) == 0)
            return !joined || error_set(error, ERROR_INVALID, REST " cannot be joined to a kind");
        if (!*word)
            return error_set(error, ERROR_INVALID, "a kind is missing, as in cpu+wall:10s");
        if (!kind_read(word, &kind, error))
            return error_set(error, ERROR_INVALID, "%s; or " REST " for a rest", error->text);
        if (*kinds & KIND_BIT(kind))
            return error_set(error, ERROR_INVALID, "it has %s twice", word);
        *kinds |= KIND_BIT(kind);
    }
    return true;
}

static bool read_entry(const char *start, size_t length, bool alone, struct schedule_entry *entry,
                       struct error *error)
{
    char text[MAX_ENTRY_TEXT] = "";
    char *duration = text;

    if (!length)
        return error_set(error, ERROR_INVALID, "it is empty; give one such as cpu:1m");
    if (length >= sizeof text)
        return error_set(error, ERROR_INVALID, "it is too long; give one such as cpu:1m");
    memcpy(text, start, length);
    if (!read_kinds(strsep(&duration, ":"), &entry->kinds, error))
        return false;
    if (!duration)
        return alone || error_set(error, ERROR_INVALID,
                                  "it needs a duration, as in cpu:1m, unless it stands alone");
    if (!units_read_duration(trim(duration), &entry->duration, error))
        return false;
    return (entry->duration >= SCHEDULE_SHORTEST && entry->duration <= SCHEDULE_LONGEST) ||
           error_set(error, ERROR_INVALID,
                     "its duration must be from %" PRId64 "ms to %" PRId64 "h",
                     SCHEDULE_SHORTEST / MILLISECOND, SCHEDULE_LONGEST / (3600 * SECOND));
}

bool schedule_read(const char *text, struct schedule *schedule, struct error *error)
{
    struct schedule read = {0};
    bool alone = !strchr(text, ',');

    for (const char *at = text;; at++) {
        at += strspn(at, BLANKS);

        size_t length = strcspn(at, ",");
        if (!(read.count < SCHEDULE_MAX_ENTRIES
                  ? read_entry(at, length, alone, &read.entries[read.count], error)
                  : error_set(error, ERROR_INVALID, "a schedule has at most %d entries",
                              SCHEDULE_MAX_ENTRIES)))
            return error_set(error, ERROR_INVALID, "entry %zu, '%.*s' at column %td: %s",
                             read.count + 1, (int)MIN(length, 64), at, at - text + 1, error->text);
        read.count++;
        at += length;
        if (!*at)
            break;
    }
    if (!schedule_kinds(&read) && !alone)
        return error_set(error, ERROR_INVALID,
                         "it has only rests; to sample only on demand, give just '" REST "'");
    /* One entry follows itself without a break. */
    *schedule = alone ? schedule_continuous(read.entries[0].kinds) : read;
    return true;
}

static void write_duration(int64_t duration, struct buffer *out)
{
    static const struct {
        int64_t length;
        const char *name;
    } units[] = {
        {3600 * SECOND, "h"}, {60 * SECOND, "m"}, {SECOND, "s"}, {MILLISECOND, "ms"}, {1, "ns"}};
    size_t unit = 0;

    while (duration % units[unit].length)
        unit++;
    buffer_printf(out, ":%" PRId64 "%s", duration / units[unit].length, units[unit].name);
}

void schedule_write(const struct schedule *schedule, struct buffer *out)
{
    for (size_t i = 0; i < schedule->count; i++) {
        const struct schedule_entry *entry = &schedule->entries[i];

        buffer_printf(out, "%s%s", i ? "," : "",
                      entry->kinds ? kinds_write(entry->kinds, "+").text : REST);
        if (entry->duration)
            write_duration(entry->duration, out);
    }
}

bool schedule_equals(const struct schedule *a, const struct schedule *b)
{
    bool equal = a->count == b->count;

    for (size_t i = 0; equal && i < a->count; i++)
        equal = a->entries[i].kinds == b->entries[i].kinds &&
                a->entries[i].duration == b->entries[i].duration;
    return equal;
}

unsigned schedule_kinds(const struct schedule *schedule)
{
    unsigned kinds = 0;

    for (size_t i = 0; i < schedule->count; i++)
        kinds |= schedule->entries[i].kinds;
    return kinds;
}

int64_t schedule_length(const struct schedule *schedule)
{
    int64_t length = 0;

    for (size_t i = 0; i < schedule->count; i++)
        length += schedule->entries[i].duration;
    return length;
}
