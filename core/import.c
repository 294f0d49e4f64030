/* An import: sites, the choice of one event, and the lines that could not be read. */
#include "core/import.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/limit.h"
#include "core/text.h"
#include "core/util.h"

#define MAX_RECENT (1 << 20)

/* What a recording can hold, and far from overflowing whatever is added up. */
#define MAX_TOTAL_WEIGHT (UINT64_C(1) << 58)
#define MAX_TOTAL_SAMPLES (UINT64_C(1) << 36)

enum {
    SEED_EVENT = 1,
    SEED_SITE,
};

void import_free(struct import *import)
{
    buffer_free(&import->warnings);
    buffer_free(&import->events);
    buffer_free(&import->sites);
    table_free(&import->index);
    table_free(&import->recent);
    arena_free(&import->text);
}

/* Modifiers follow the last colon. What follows that of sched:sched_switch is none. */
static bool is_wanted(const struct import *import, const char *name)
{
    const char *rest = import->wanted_event ? text_after(name, import->wanted_event) : "";

    return rest && (!*rest || (*rest == ':' && !rest[1 + strspn(rest + 1, "ukhIGHpPSDWebR")]));
}

bool import_offer(struct import *import, struct excerpt event)
{
    uint64_t key = hash_bytes(event.at, excerpt_size(event), SEED_EVENT);
    size_t position = table_get(&import->index, key);

    if (!position) {
        struct import_event fresh = {0};
        bool wanted = is_wanted(import, excerpt_clean(event, fresh.name, sizeof fresh.name));

        position = BUFFER_COUNT(&import->events, struct import_event) + 1;
        wanted &= !import->chosen;
        if ((position > IMPORT_MAX_EVENTS && !wanted) || !BUFFER_PUSH(&import->events, fresh) ||
            !table_put(&import->index, key, position))
            return false;
        if (wanted)
            import->chosen = position;
    }
    BUFFER_ITEMS(&import->events, struct import_event)[position - 1].offers++;
    return position == import->chosen;
}

void import_read_kind(struct import_frame *frame)
{
    struct excerpt name = frame->name;

    if (excerpt_ends(name, FRAME_KERNEL_SUFFIX) && !excerpt_is(name, FRAME_KERNEL_SUFFIX)) {
        frame->name.end -= strlen(FRAME_KERNEL_SUFFIX);
        frame->kind = FRAME_KERNEL;
    } else if (excerpt_ends(name, "_[j]") || excerpt_ends(name, "_[i]")) {
        frame->kind = FRAME_MANAGED;
    } else if (excerpt_is(name, "[blocked]")) {
        frame->kind = FRAME_BLOCKED;
    } else if (excerpt_is(name, "[waiting for CPU]")) {
        frame->kind = FRAME_QUEUED;
    } else if (excerpt_is(name, "[GC pause]")) {
        frame->kind = FRAME_PAUSED;
    } else if (excerpt_is(name, "[unknown]")) {
        frame->kind = FRAME_UNKNOWN;
    } else if (excerpt_begins(name, "[") && excerpt_ends(name, "]")) {
        frame->kind = FRAME_MARKER;
    }
}

static uint64_t hash_place(struct place place)
{
    return hash_text(place.file ? place.file : "", place.line);
}

/* The site's text is borrowed. */
static uint32_t enter(struct import *import, struct import_site entry)
{
    struct frame *function = &entry.site.function;
    uint64_t identity[] = {function->hash, hash_text(function->module, 0), entry.address,
                           hash_place(entry.site.line)};
    uint64_t key = hash_bytes(identity, sizeof identity, SEED_SITE);
    uint32_t site = (uint32_t)table_get(&import->index, key);

    if (site)
        return site;
    if (import->sites.size + import->text.bytes < LIMIT_FILE_NAMES) {
        function->name = arena_text(&import->text, function->name);
        function->module = arena_text(&import->text, function->module);
        function->place = place_copy(&import->text, function->place);
        entry.site.line = place_copy(&import->text, entry.site.line);
        site = (uint32_t)BUFFER_COUNT(&import->sites, struct import_site) + 1;
    }
    if (site && !import->text.failed && BUFFER_PUSH(&import->sites, entry) &&
        table_put(&import->index, key, site))
        return site;
    import->losses.count[LOSS_NAMES]++;
    return 0;
}

uint32_t import_add_site(struct import *import, const struct import_frame *frame)
{
    char name[EVENT_MAX_NAME];
    char module[QUERY_MAX_TEXT];
    char file[EVENT_MAX_NAME];
    struct import_site entry = {.address = frame->address};
    enum frame_kind kind = frame->kind;

    excerpt_clean(excerpt_base_name(frame->module), module, sizeof module);
    if (!*excerpt_clean(frame->name, name, sizeof name)) {
        (void)snprintf(name, sizeof name, *module == '[' ? "%s" : "[%s]",
                       *module ? module : "unknown");
        kind = kind == FRAME_KERNEL ? kind : FRAME_UNKNOWN;
    }
    if (!import->keeps_addresses)
        entry.address = entry.address != 0;
    entry.site.function = frame_make(name, module, kind);
    entry.site.function.place =
        (struct place){excerpt_clean(frame->file, file, sizeof file), frame->first_line};
    return enter(import, entry);
}

uint32_t import_add_line(struct import *import, uint32_t site, struct excerpt file, uint32_t line)
{
    char name[EVENT_MAX_NAME];

    if (!site || !line || !*excerpt_clean(file, name, sizeof name))
        return site;

    struct import_site entry = *import_site(import, site);
    entry.site.line = (struct place){name, line};

    uint32_t placed = enter(import, entry);
    return placed ? placed : site;
}

uint32_t import_find_site(struct import *import, struct excerpt text,
                          uint32_t (*read)(struct import *import, struct excerpt text))
{
    uint64_t hash = hash_bytes(text.at, excerpt_size(text), 0);
    uint32_t site = (uint32_t)table_get(&import->recent, hash);

    if (site)
        return site;
    if (import->recent.count == MAX_RECENT)
        table_free(&import->recent);
    site = read(import, text);
    if (site)
        (void)table_put(&import->recent, hash, site);
    return site;
}

void import_drop_stack(struct import *import)
{
    import->depth = 0;
    import->truncated = false;
}

bool import_emit(struct import *import, struct import_sample sample)
{
    bool fits = sample.weight <= MAX_TOTAL_WEIGHT - import->weight &&
                sample.samples <= MAX_TOTAL_SAMPLES - import->samples;

    if (fits && (sample.weight || sample.samples)) {
        import->weight += sample.weight;
        import->samples += sample.samples;
        import->take(import->context, &sample);
    }
    import_drop_stack(import);
    return fits;
}
