/* The steps by which a recorded target's parts get into a session. */
#include "session/recordings/restore.h"

#include "core/util.h"
#include "session/schedule/sampled.h"
#include "session/time_list.h"

void restore_target(struct target *target, const struct target_info *info)
{
    *target = (struct target){.pid = info->pid, .started = info->started, .counted = info->counted};
    target->host = arena_text(&target->text, info->host);
    target->runtime = arena_text(&target->text, info->runtime);
    target->sampler = arena_text(&target->text, info->sampler);
    target->hint = arena_text(&target->text, info->hint);
    for (size_t i = 0; i < info->label_count; i++)
        target_add_label(target, info->labels[i].key, info->labels[i].value);
}

struct session *restore_begin(const struct recorded_target *recorded, size_t memory, int64_t time)
{
    struct demands *demands = recorded->sampling == SAMPLING_TRACE ? NULL : demands_create();
    struct target target;

    restore_target(&target, &recorded->info);
    return session_create(&target, demands, memory, time);
}

void restore_sampling(struct session *session, const struct recorded_target *target)
{
    int64_t offset = session->wall_offset;

    sampled_restore(session, &target->info);
    session->has_header = true;
    session->waits_lack_stacks = target->sampling == SAMPLING_BARE_INTERVALS;
    session->has_intervals = target->sampling == SAMPLING_INTERVALS || session->waits_lack_stacks;
    session->kernel_sampled = target->sampling == SAMPLING_INSTANTS ||
                              target->sampling == SAMPLING_COUNTED || session->has_intervals;
    session->unsampled = target->unsampled;
    session->history.period = target->period;
    session->history.samples = target->info.samples;
    if (strcmp(target->info.requests, "off") != 0)
        session->sources[SOURCE_SPANS].final = session->began;
    for (size_t i = 0; i < COUNT_OF(target->pushed_since); i++) {
        int64_t since = target->pushed_since[i];

        if (since)
            session->pushed_since[i] = since == PUSHED_ALWAYS ? TIME_EARLIEST : since - offset;
    }
    if (target->crowded_until)
        session->transactions.dropped_until =
            MAX(session->transactions.dropped_until, target->crowded_until - offset);
    if (target->withheld_until)
        session->withheld_until = MAX(session->withheld_until, target->withheld_until - offset);
    if (session->demands)
        session->demands->kinds = target->info.kinds & KINDS_OF_EVENTS;
    if (session->demands && target->info.on_demand) {
        session->demands->bursts.signal = -1; /* there is no tap to wake */
        session->demands->bursts.on_demand = true;
    }
    for (size_t i = 0; i < BUFFER_COUNT(&target->bursts, struct time_range); i++) {
        struct time_range burst = BUFFER_ITEMS(&target->bursts, struct time_range)[i];

        time_list_add(&session->bursts,
                      (struct time_range){burst.start - offset, burst.end - offset});
    }
}

bool restore_code(struct codemap *map, size_t number, const struct recorded_site *site)
{
    struct event_module module = {hash_text(site->function.module, 0), site->function.module};
    struct code_line line = {.place = site->line};
    struct event_code code = {.start = restore_address(number, 0),
                              .size = RESTORE_SITE_SIZE,
                              .module = module.id,
                              .name = site->function.name,
                              .change = CODE_LOADED,
                              .role = site->role,
                              .kind = site->function.kind,
                              .line_count = site->line.line != 0,
                              .lines = &line,
                              .place = site->function.place};

    (void)codemap_add_module(map, &module);
    return codemap_add_code(map, RESTORE_LOADED_AT, &code);
}

void restore_site(struct session *session, size_t number, const struct recorded_site *site)
{
    session->history.losses.count[LOSS_NAMES] += !restore_code(session->code, number, site);
}

void restore_names(struct session *session, const struct recorded_target *target)
{
    for (size_t i = 0; i < BUFFER_COUNT(&target->threads, struct profile_thread); i++) {
        const struct profile_thread *thread =
            &BUFFER_ITEMS(&target->threads, struct profile_thread)[i];

        thread_names_set(&session->thread_names, thread->id, session->began, thread->name);
    }
    for (size_t i = 0; i < BUFFER_COUNT(&target->sites, struct recorded_site); i++)
        restore_site(session, i, &BUFFER_ITEMS(&target->sites, struct recorded_site)[i]);
}

void restore_stacks(struct history *history, const struct recorded_target *target,
                    const size_t *numbers, struct time_range time, struct buffer *ids)
{
    uint64_t frames[EVENT_MAX_DEPTH];
    uint32_t id = STACK_OTHER;

    BUFFER_PUSH(ids, id);
    for (size_t i = 0; i < BUFFER_COUNT(&target->stacks, struct recorded_stack); i++) {
        const struct recorded_stack *stack =
            &BUFFER_ITEMS(&target->stacks, struct recorded_stack)[i];

        for (uint32_t j = 0; j < stack->depth; j++)
            frames[j] = restore_address(numbers ? numbers[stack->sites[j]] : stack->sites[j], j);
        id = stacks_get(&history->stacks, &(struct event_sample){.frames = frames,
                                                                 .depth = stack->depth,
                                                                 .truncated = stack->truncated});
        if (id == STACK_OTHER)
            history_add_loss(history, LOSS_STACKS, 1, time.start, time.end);
        if (!BUFFER_PUSH(ids, id))
            stacks_put(&history->stacks, id);
    }
}

static void restore_parts(struct transactions *store, struct transaction *transaction,
                          const struct transaction_info *info)
{
    for (size_t i = 0; i < info->span_count; i++) {
        const struct part *span = &info->spans[i];
        struct event_span begin = {.context = {{transaction->key}, 1},
                                   .role = SPAN_CALL,
                                   .name = span->name,
                                   .status = ""};

        memcpy(begin.span_id, span->span_id, sizeof begin.span_id);
        if (!transaction_begin_child(store, transaction, info->start + span->offset, &begin))
            break;

        /* Its number is its position plus one, and it can be only within an earlier one. */
        struct child_span *child = transaction_child(transaction, i);
        child->end = child->start + span->duration;
        child->parent = span->within <= i ? span->within : 0;
    }
    for (size_t i = 0; i < info->slice_count; i++) {
        const struct part *slice = &info->slices[i];
        int64_t start = info->start + slice->offset;

        if (transaction_enter_child(store, transaction, slice->within, slice->thread, start))
            transaction_leave(transaction, slice->thread, start + slice->duration);
    }
}

void restore_transaction(struct session *session, const struct recorded_transaction *recorded)
{
    const struct transaction_info *info = &recorded->info;
    struct transactions *store = &session->transactions;
    int64_t end = info->start + info->duration;
    struct event_span span = {.context = {{store->begun + 1}, !recorded->attached},
                              .role = SPAN_WORK,
                              .name = info->name,
                              .status = info->status,
                              .tags = info->tags,
                              .tag_count = info->tag_count};

    memcpy(span.trace_id, info->trace_id, sizeof span.trace_id);
    memcpy(span.span_id, info->span_id, sizeof span.span_id);

    struct transaction *transaction = transactions_begin(store, info->start, &span);
    if (!transaction) {
        history_add_loss(&session->history, LOSS_TRANSACTIONS, 1, end, end);
        return;
    }
    restore_parts(store, transaction, info);
    transaction->all_threads = recorded->all_threads;
    transaction->incomplete |= info->incomplete;
    transaction->failed = info->failed;
    transaction->kept = info->kept;
    transaction->too_early = info->start < session_oldest(session);

    /* What it did before the recording is not known, and must not pass for waiting. */
    if (transaction->too_early && transaction->key && transaction_extend(transaction))
        transaction->extra->folded_until = session_oldest(session);
    transactions_end(store, transaction, end);
}
