/* Reads a pprof profile. */
#include "proto/pprof_read.h"

#include <stdlib.h>

#include "core/clock.h"
#include "core/heap.h"
#include "core/limit.h"
#include "core/util.h"
#include "proto/pprof.pb-c.h"
#include "proto/wire.h"

/* Profile's fields that are numbers, and those that have a length, as bits. */
#define NUMBER_FIELDS (1u << 7 | 1u << 8 | 1u << 9 | 1u << 10 | 0xfu << 12)
#define SIZED_FIELDS (0x7eu | 1u << 11 | 1u << 13)
#define WIRE_TYPE_NUMBER 0
#define WIRE_TYPE_EIGHT 1
#define WIRE_TYPE_SIZED 2
#define WIRE_TYPE_FOUR 5
#define SAMPLE_TAG (2 << 3 | WIRE_TYPE_SIZED)
#define FIELDS_JUDGED 16
#define BYTES_AT_ONCE (64 * KIB)
#define DAMAGED "it is cut short, damaged or too large"

struct pprof_reader {
    size_t memory;
    struct buffer tables;          /* the fields that are no samples, during the first pass */
    const Pprof__Profile *profile; /* all but its samples, which are unpacked one at a time */
    struct import *import;
    struct table mappings; /* these three by id */
    struct table functions;
    struct table locations; /* to struct sites */
    struct arena arena;
    size_t weights; /* the column of the chosen event, or SIZE_MAX */
    size_t counts;  /* that of the samples that it stands for, or SIZE_MAX */
    uint64_t scale;
    const char *fault; /* the first thing found wrong */
};

/* Those of one location: more than one where functions were inlined. */
struct sites {
    size_t count;
    uint32_t items[];
};

bool pprof_is_at(const struct buffer *head)
{
    struct cursor bytes = cursor_over(head->data, head->size);
    unsigned fields = 0;
    bool binary = false;

    if (!head->data)
        return false;
    for (; fields < FIELDS_JUDGED && cursor_left(&bytes); fields++) {
        uint8_t tag = cursor_u8(&bytes);
        uint64_t value = cursor_varint(&bytes);
        unsigned field = tag < 0x80 ? 1u << (tag >> 3) : 0;

        if ((tag & 7) == WIRE_TYPE_SIZED && (field & SIZED_FIELDS))
            cursor_skip(&bytes, value);
        else if ((tag & 7) != WIRE_TYPE_NUMBER || !(field & NUMBER_FIELDS))
            return false;
    }
    for (size_t i = 0; i < MIN(head->size, 64); i++)
        binary |= head->data[i] < '\t';
    return binary && fields > 2;
}

static bool require(struct pprof_reader *reader, bool condition, const char *fault)
{
    if (!condition && !reader->fault)
        reader->fault = fault;
    return condition;
}

static const char *text_at(struct pprof_reader *reader, int64_t index)
{
    const Pprof__Profile *profile = reader->profile;

    return index && require(reader, (uint64_t)index < profile->n_string_table, "a text is missing")
               ? profile->string_table[index]
               : "";
}

static uint32_t add_line(struct pprof_reader *reader, struct import_frame frame,
                         const Pprof__Line *line)
{
    const Pprof__Function *function = table_get_pointer(&reader->functions, line->function_id);

    if (!require(reader, function || !line->function_id, "a function is missing") || !function)
        return import_add_site(reader->import, &frame);
    frame.name =
        excerpt_of(text_at(reader, function->name ? function->name : function->system_name));
    frame.file = excerpt_of(text_at(reader, function->filename));
    frame.first_line = (uint32_t)function->start_line;
    if (excerpt_size(frame.name))
        frame.address = 0;
    import_read_kind(&frame);
    return import_add_line(reader->import, import_add_site(reader->import, &frame), frame.file,
                           (uint32_t)line->line);
}

static void add_location(struct pprof_reader *reader, const Pprof__Location *location)
{
    const Pprof__Mapping *mapping = table_get_pointer(&reader->mappings, location->mapping_id);
    struct import_frame frame = {.module =
                                     excerpt_of(text_at(reader, mapping ? mapping->filename : 0)),
                                 .kind = FRAME_NATIVE,
                                 .address = location->address};
    size_t count = MAX(location->n_line, 1);
    struct sites *sites = arena_alloc(&reader->arena, sizeof *sites + count * sizeof(uint32_t));

    if (!sites || !table_put_pointer(&reader->locations, location->id, sites)) {
        reader->arena.failed = true;
        return;
    }
    if (excerpt_begins(frame.module, "[kernel"))
        frame.kind = FRAME_KERNEL;
    sites->count = count;
    for (size_t i = 0; i < count; i++)
        sites->items[i] = location->n_line ? add_line(reader, frame, location->line[i])
                                           : import_add_site(reader->import, &frame);
}

static void add_locations(struct pprof_reader *reader)
{
    const Pprof__Profile *profile = reader->profile;
    bool fitted = true;

    for (size_t i = 0; i < profile->n_mapping; i++)
        fitted &=
            table_put_pointer(&reader->mappings, profile->mapping[i]->id, profile->mapping[i]);
    for (size_t i = 0; i < profile->n_function; i++)
        fitted &=
            table_put_pointer(&reader->functions, profile->function[i]->id, profile->function[i]);
    reader->arena.failed |= !fitted;
    for (size_t i = 0; i < profile->n_location && !reader->arena.failed; i++)
        add_location(reader, profile->location[i]);
}

static const char *type_at(struct pprof_reader *reader, size_t column)
{
    const char *type = text_at(reader, reader->profile->sample_type[column]->type);

    return *type ? type : "values";
}

/* The first column of this type, or SIZE_MAX. */
static size_t find_column(struct pprof_reader *reader, const char *type)
{
    for (size_t i = 0; i < reader->profile->n_sample_type; i++) {
        if (strcmp(type_at(reader, i), type) == 0)
            return i;
    }
    return SIZE_MAX;
}

static void set_unit(struct pprof_reader *reader)
{
    static const struct {
        const char *name;
        uint64_t scale;
    } times[] = {{"nanoseconds", 1},
                 {"microseconds", MICROSECOND},
                 {"milliseconds", MILLISECOND},
                 {"seconds", SECOND}};
    const char *type = type_at(reader, reader->weights);
    const char *unit = text_at(reader, reader->profile->sample_type[reader->weights]->unit);

    reader->scale = 1;
    reader->counts = SIZE_MAX;
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        if (strcmp(unit, times[i].name) == 0) {
            reader->scale = times[i].scale;
            reader->counts = find_column(reader, "samples");
            unit = times[0].name;
            break;
        }
    }
    if (reader->counts == SIZE_MAX || strcmp(type, "cpu") != 0)
        reader->import->counted = counted_make(type, unit);
}

/* The event that is offered first is the default. pprof's own is the last, unless one is named. */
static bool choose_event(struct pprof_reader *reader)
{
    const Pprof__Profile *profile = reader->profile;
    size_t count = profile->n_sample_type;
    size_t first =
        MIN(find_column(reader, text_at(reader, profile->default_sample_type)), count - 1);

    reader->weights = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        size_t column = (first + i) % count;

        if (import_offer(reader->import, excerpt_of(type_at(reader, column))) &&
            reader->weights == SIZE_MAX)
            reader->weights = column;
    }
    /* Every stack has every event, so there is nothing to count. */
    for (size_t i = 0; i < BUFFER_COUNT(&reader->import->events, struct import_event); i++)
        BUFFER_ITEMS(&reader->import->events, struct import_event)[i].offers = 0;
    return reader->weights != SIZE_MAX;
}

static void read_labels(struct pprof_reader *reader, const Pprof__Sample *from,
                        struct import_sample *to)
{
    for (size_t i = 0; i < from->n_label; i++) {
        const Pprof__Label *label = from->label[i];
        const char *key = text_at(reader, label->key);

        if (strcmp(key, "pid") == 0)
            to->pid = (uint32_t)label->num;
        else if (strcmp(key, "thread_id") == 0 || strcmp(key, "tid") == 0)
            to->thread = (uint32_t)label->num;
        else if (strcmp(key, "thread") == 0)
            to->thread_name = excerpt_of(text_at(reader, label->str));
    }
}

static void add_sample(struct pprof_reader *reader, const Pprof__Sample *from)
{
    const Pprof__Profile *profile = reader->profile;
    struct import *import = reader->import;
    struct import_sample sample = {.time = MIN(MAX(profile->time_nanos, 0), TIME_LATEST / 2)};

    if (!require(reader, from->n_value == profile->n_sample_type, "a sample lacks a value"))
        return;

    int64_t weight = from->value[reader->weights];
    int64_t count = reader->counts == SIZE_MAX ? 0 : from->value[reader->counts];
    if (!require(reader, weight >= 0 && count >= 0, "it has negative values, as a difference has"))
        return;
    for (size_t i = 0; i < from->n_location_id && !import->truncated; i++) {
        const struct sites *sites = table_get_pointer(&reader->locations, from->location_id[i]);

        if (!require(reader, sites != NULL, "a location is missing"))
            return;
        for (size_t j = 0; j < sites->count && !import->truncated; j++)
            import_push(import, sites->items[j]);
    }
    read_labels(reader, from, &sample);
    sample.samples = (uint64_t)count;
    require(reader,
            !__builtin_mul_overflow(weight, reader->scale, &sample.weight) &&
                import_emit(import, sample),
            "its values are too large to add up");
}

/* Passes one field of the profile, and fails `bytes` if it is not whole. True if it is a sample,
 * which is then in `body`. */
static bool pass_field(struct pprof_reader *reader, struct cursor *bytes, struct cursor *body)
{
    uint64_t tag = cursor_varint(bytes);
    unsigned type = tag & 7;

    if (type == WIRE_TYPE_NUMBER)
        (void)cursor_varint(bytes);
    else if (type == WIRE_TYPE_SIZED)
        *body = cursor_slice(bytes, cursor_varint(bytes));
    else if (require(reader, type == WIRE_TYPE_EIGHT || type == WIRE_TYPE_FOUR, DAMAGED))
        cursor_skip(bytes, type == WIRE_TYPE_EIGHT ? 8 : 4);
    return tag == SAMPLE_TAG;
}

static void read_sample(struct pprof_reader *reader, struct cursor body, struct arena *scratch)
{
    const Pprof__Sample *sample = (const Pprof__Sample *)wire_unpack(
        &pprof__sample__descriptor, body.at, cursor_left(&body), reader->memory, scratch);

    if (require(reader, sample != NULL, DAMAGED))
        add_sample(reader, sample);
    reader->arena.failed |= scratch->failed;
}

static bool check(const struct pprof_reader *reader, struct error *error)
{
    if (reader->arena.failed || reader->tables.failed)
        return error_no_memory(error);
    return !reader->fault ||
           error_set(error, ERROR_INVALID, "it is a pprof profile, but %s; take it again",
                     reader->fault);
}

bool pprof_read_some(struct pprof_reader *reader, struct cursor *bytes, struct error *error)
{
    const uint8_t *start = bytes->at;
    struct arena scratch = {0};

    while (!reader->fault && !reader->arena.failed && (size_t)(bytes->at - start) < BYTES_AT_ONCE) {
        struct cursor rest = *bytes;
        struct cursor body = {0};
        bool is_sample = pass_field(reader, &rest, &body);

        if (rest.failed)
            break;
        if (!is_sample && !reader->profile)
            buffer_append(&reader->tables, bytes->at, (size_t)(rest.at - bytes->at));
        else if (is_sample && reader->profile && reader->weights != SIZE_MAX)
            read_sample(reader, body, &scratch);
        *bytes = rest;
    }
    arena_free(&scratch);
    if (reader->tables.size > LIMIT_PPROF)
        return error_set(error, ERROR_LIMIT, "its names and locations take more than %zu MB",
                         (size_t)LIMIT_PPROF / MIB);
    return check(reader, error);
}

static void read_tables(struct pprof_reader *reader)
{
    const Pprof__Profile *profile =
        (const Pprof__Profile *)wire_unpack(&pprof__profile__descriptor, reader->tables.data,
                                            reader->tables.size, reader->memory, &reader->arena);

    buffer_free(&reader->tables);
    reader->profile = profile;
    if (!require(reader, profile != NULL, DAMAGED) ||
        !require(reader, profile->n_sample_type > 0, "it has no sample type") ||
        !choose_event(reader))
        return;
    set_unit(reader);
    add_locations(reader);
    if (profile->time_nanos > 0 && profile->duration_nanos > 0)
        reader->import->duration = MIN(profile->duration_nanos, TIME_LATEST / 8);
}

bool pprof_end_pass(struct pprof_reader *reader, size_t left, struct error *error)
{
    if (require(reader, !left, DAMAGED) && !reader->profile)
        read_tables(reader);
    return check(reader, error);
}

struct pprof_reader *pprof_reader_create(struct import *import, size_t memory)
{
    struct pprof_reader *reader = heap_calloc(1, sizeof *reader);

    if (reader)
        *reader = (struct pprof_reader){.memory = memory, .import = import};
    return reader;
}

void pprof_reader_destroy(struct pprof_reader *reader)
{
    if (!reader)
        return;
    buffer_free(&reader->tables);
    table_free(&reader->mappings);
    table_free(&reader->functions);
    table_free(&reader->locations);
    arena_free(&reader->arena);
    free(reader);
}
