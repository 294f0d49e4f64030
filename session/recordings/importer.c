/* Makes sessions of another tool's samples.
 *
 * Each sample becomes an instant, as the kernel's do. History that has aged is not read again, so
 * their times must rise: one that is out of order, or has none, comes a nanosecond after the last.
 */
#include "session/recordings/importer.h"

#include <stdlib.h>

#include "core/heap.h"
#include "core/limit.h"
#include "core/util.h"
#include "session/recordings/restore.h"

#define FULL_CHUNK 1024 /* records */

/* The time of the first sample in a file without times. */
#define UNTIMED SECOND

struct imported {
    struct session *session;
    struct table sites; /* those that its session can name */
};

static struct session *create_session(struct importer *importer, const struct import_sample *sample,
                                      uint32_t pid)
{
    struct target target = {
        .host = "", .pid = pid, .runtime = "imported", .counted = importer->import.counted};
    char command[QUERY_MAX_TEXT];

    target.sampler = arena_text(&target.text, importer->format);
    if (pid)
        target_add_label(&target, "service",
                         excerpt_clean(sample->thread_name, command, sizeof command));
    target_add_label(&target, "service", importer->title);

    struct session *session = session_create(&target, NULL, importer->memory, importer->last - 1);
    session->has_header = session->kernel_sampled = true;
    if (!counted_is_set(&importer->import.counted) && sample->samples)
        session->history.period = MAX((int64_t)(sample->weight / sample->samples), 1);
    hub_add_session(importer->hub, session);
    return session;
}

static struct imported *find_process(struct importer *importer, const struct import_sample *sample)
{
    uint32_t pid = sample->pid;
    struct imported *process = table_get_pointer(&importer->processes, pid);

    /* Further processes share the session of pid 0. */
    if (!process && importer->processes.count >= LIMIT_FILE_PROCESSES) {
        pid = 0;
        process = table_get_pointer(&importer->processes, pid);
    }
    if (process || importer->failed)
        return process;
    process = heap_calloc(1, sizeof *process);
    if (process && table_put_pointer(&importer->processes, pid, process)) {
        process->session = create_session(importer, sample, pid);
        return process;
    }
    free(process);
    importer->failed = true;
    return NULL;
}

/* A caller is named by the byte before its return address. */
static uint32_t name_by_map(struct importer *importer, uint32_t site, uint32_t place, int64_t time)
{
    uint64_t address = import_site(&importer->import, site)->address - (place > 0);
    uint32_t named =
        importer->map ? saved_map_find(importer->map, &importer->import, address, time) : 0;

    importer->mapped += named != 0;
    importer->unnamed += named == 0;
    importer->unnamed_leaves += named == 0 && place == 0;
    return named ? named : site;
}

/* A session gets only the names that it uses. */
static void introduce(struct importer *importer, struct imported *process, uint32_t site)
{
    if (table_get(&process->sites, site))
        return;

    size_t before = codemap_bytes(process->session->code);
    if (importer->spent < importer->memory && table_put(&process->sites, site, 1))
        restore_site(process->session, site, &import_site(&importer->import, site)->site);
    else
        process->session->history.losses.count[LOSS_NAMES]++;
    importer->spent += codemap_bytes(process->session->code) - before;
}

static uint32_t get_stack(struct importer *importer, struct imported *process, int64_t time)
{
    struct import *import = &importer->import;
    struct stacks *stacks = &process->session->history.stacks;
    uint64_t frames[EVENT_MAX_DEPTH];

    for (uint32_t i = 0; i < import->depth; i++) {
        uint32_t *site = &import->stack[i];

        if (*site && import_site(import, *site)->address)
            *site = name_by_map(importer, *site, i, time);
        frames[i] = restore_address(*site, i);
    }

    importer->frames += import->depth;
    importer->stacks++;

    size_t before = stacks->bytes;
    stacks->limit = importer->spent < importer->memory ? SIZE_MAX : 0;

    uint32_t stack = stacks_get(stacks, &(struct event_sample){.frames = frames,
                                                               .depth = import->depth,
                                                               .truncated = import->truncated});
    for (uint32_t i = 0; stacks->bytes > before && i < import->depth; i++) {
        if (import->stack[i])
            introduce(importer, process, import->stack[i]);
    }
    importer->spent += stacks->bytes - before;
    return stack;
}

static void name_thread(struct session *session, const struct import_sample *sample)
{
    char name[QUERY_MAX_TEXT];

    if (excerpt_size(sample->thread_name) &&
        !excerpt_is(sample->thread_name,
                    thread_names_borrow(&session->thread_names, sample->thread)))
        thread_names_set(&session->thread_names, sample->thread, session->began,
                         excerpt_clean(sample->thread_name, name, sizeof name));
}

/* Aging a chunk costs a look at every session, so a quiet process fills one however long it takes.
 */
static void add_record(struct history *history, const struct record *record)
{
    size_t count = history_chunk_count(history);

    history->last_tick = record_end(record);
    if (count && history_chunk(history, count - 1)->records.size < FULL_CHUNK * sizeof *record)
        history_add_record(history, record);
    else
        history_add_tickless(history, record);
}

void importer_take(void *context, const struct import_sample *sample)
{
    struct importer *importer = context;
    int64_t earliest = sample->time || importer->last ? MAX(importer->last, 1) + 1 : UNTIMED;

    importer->last = MAX(sample->time, earliest);

    struct imported *process = find_process(importer, sample);
    if (!process)
        return;

    struct history *history = &process->session->history;
    struct record record = {.start = importer->last - 1,
                            .weight = (int64_t)sample->weight,
                            .duration = 1,
                            .thread = sample->thread,
                            .stack = get_stack(importer, process, sample->time),
                            .kind = KIND_CPU,
                            .state = SAMPLE_ON_CPU};
    if (record.stack == STACK_OTHER)
        history_add_loss(history, LOSS_STACKS, 1, importer->last, importer->last);
    name_thread(process->session, sample);
    history->samples += sample->samples;

    /* A record's count has 16 bits. */
    for (uint64_t left = sample->samples; left || record.weight; record.weight = 0) {
        record.samples = (uint16_t)MIN(left, UINT16_MAX);
        left -= record.samples;
        add_record(history, &record);
    }
    stacks_put(&history->stacks, record.stack);
}

/* Nobody knows when or from which process the file lost something. The first has the count, so that
 * it is told once, and the others a hint. */
static void add_losses(struct importer *importer, struct session *session, bool first, int64_t end)
{
    struct losses losses = importer->import.losses;

    losses.count[LOSS_MALFORMED] += importer->import.bad_lines.count;
    for (enum loss loss = 0; loss < LOSS_COUNT; loss++) {
        if (losses.count[loss] && first)
            history_add_loss(&session->history, loss, losses.count[loss], session->began, end);
        else if (losses.count[loss])
            session->target.hint = "the file lacks some samples, which may be any process's";
    }
}

int64_t importer_finish(struct importer *importer)
{
    size_t position = 0;
    bool first = true;

    if (!importer->processes.count) {
        importer->last = UNTIMED;
        (void)find_process(importer, &(struct import_sample){0});
    }

    int64_t end = importer->last + importer->import.duration;
    for (struct table_slot *slot; (slot = table_next(&importer->processes, &position));) {
        struct imported *process = table_pointer(slot->value);

        process->session->history.last_tick = end;
        add_losses(importer, process->session, first, end);
        first = false;
        session_end(process->session, end);
        table_free(&process->sites);
        free(process);
    }
    table_free(&importer->processes);
    return end;
}
