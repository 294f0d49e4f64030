/* Saved perf maps and jitdumps. */
#include "session/recordings/saved_map.h"

#include <stdlib.h>

#include "core/clock.h"
#include "core/heap.h"
#include "decoders/jit_names.h"
#include "decoders/jitdump.h"
#include "decoders/lines.h"
#include "decoders/perf_map.h"
#include "session/history/codemap.h"

#define MEMORY (1024 * MIB)
#define LEAST_PRUNED (256 * KIB)

struct saved_map {
    struct codemap *code;
    int64_t serial; /* stands in for the time of an entry that has none */
    size_t pruned;  /* the size of `code` when it was last pruned */

    /* The file under way. */
    struct saved_map_report report;
    struct jitdump *jitdump;
    struct perf_map *perf_map;
    struct lines lines;
    struct table loaded; /* the start of a jitdump's code -> its name, for when it moves */
    struct arena names;
};

struct saved_map *saved_map_create(void)
{
    struct saved_map *map = heap_calloc(1, sizeof *map);

    if (map)
        map->code = codemap_create(MEMORY);
    return map;
}

void saved_map_destroy(struct saved_map *map)
{
    if (!map)
        return;
    (void)saved_map_end_file(map);
    codemap_destroy(map->code);
    free(map);
}

/* An entry with no time that a later one has replaced can name no sample. */
static void prune(struct saved_map *map)
{
    if (codemap_bytes(map->code) < 2 * map->pruned + LEAST_PRUNED)
        return;
    codemap_prune(map->code, TIME_EARLIEST / 2 + map->serial);
    map->pruned = codemap_bytes(map->code);
}

static void remember(struct saved_map *map, uint64_t start, const char *name)
{
    const char *known = table_get_pointer(&map->loaded, start);

    if ((!known || strcmp(known, name) != 0) &&
        map->names.bytes + table_bytes(&map->loaded) < MEMORY)
        (void)table_put_pointer(&map->loaded, start, arena_text(&map->names, name));
}

static void take_event(void *context, const struct event *event)
{
    struct saved_map *map = context;

    if (event->type != EVENT_CODE) {
        map->report.bad_records++;
        return;
    }

    struct event_code code = event->code;
    const char *raw =
        code.change == CODE_MOVED ? table_get_pointer(&map->loaded, code.moved_from) : code.name;
    struct jit_name name;
    if (!raw)
        return;
    if (map->jitdump)
        remember(map, code.start, raw);
    jit_names_any(raw, &name);
    code.name = name.name;
    code.kind = name.kind;
    if (name.file[0])
        code.place = (struct place){name.file, name.line};

    /* The profile's clock need not be the map's, so code also names samples from before its load.
     */
    code.change = CODE_PRESENT;
    map->report.entries++;
    map->report.dropped += !codemap_add_code(
        map->code, event->time == TIME_EARLIEST / 2 ? event->time + ++map->serial : event->time,
        &code);
    prune(map);
}

static void take_line(void *context, uint64_t number, struct excerpt line)
{
    struct saved_map *map = context;

    if (line.at == line.end)
        return;
    (void)perf_map_feed(map->perf_map, (const uint8_t *)line.at, excerpt_size(line));
    (void)perf_map_feed(map->perf_map, (const uint8_t *)"\n", 1);
    if (map->report.bad_records)
        bad_lines_add(&map->report.bad_lines, number, line);
    map->report.bad_records = 0;
}

static void begin_file(struct saved_map *map, const uint8_t *bytes, size_t size)
{
    struct event_sink sink = {take_event, map};

    if (size >= 4 && (memcmp(bytes, "DTiJ", 4) == 0 || memcmp(bytes, "JiTD", 4) == 0))
        map->jitdump = jitdump_create(sink);
    else
        map->perf_map = perf_map_create(sink);
    map->lines = (struct lines){.take = take_line, .context = map, .bad = &map->report.bad_lines};
}

void saved_map_feed(struct saved_map *map, const uint8_t *bytes, size_t size)
{
    if (!map->jitdump && !map->perf_map)
        begin_file(map, bytes, size);
    if (map->jitdump)
        (void)jitdump_feed(map->jitdump, bytes, size);
    else if (map->perf_map)
        lines_feed(&map->lines, bytes, size);
    else
        map->report.dropped++;
}

struct saved_map_report saved_map_end_file(struct saved_map *map)
{
    lines_finish(&map->lines, true);
    map->report.bad_records += map->jitdump && jitdump_is_waiting(map->jitdump);

    struct saved_map_report report = map->report;
    jitdump_destroy(map->jitdump);
    perf_map_destroy(map->perf_map);
    table_free(&map->loaded);
    arena_free(&map->names);
    *map = (struct saved_map){.code = map->code, .serial = map->serial, .pruned = map->pruned};
    return report;
}

uint32_t saved_map_find(struct saved_map *map, struct import *import, uint64_t address,
                        int64_t time)
{
    struct frame function;

    time = time ? time : TIME_LATEST - 1;
    (void)codemap_name(map->code, address, time, &function);
    if (function.kind == FRAME_UNKNOWN)
        return 0;

    struct place line = codemap_line(map->code, address, time);
    struct import_frame frame = {.name = excerpt_of(function.name),
                                 .kind = function.kind,
                                 .file = excerpt_of(function.place.file ? function.place.file : ""),
                                 .first_line = function.place.line};
    return import_add_line(import, import_add_site(import, &frame),
                           excerpt_of(line.file ? line.file : ""), line.line);
}
