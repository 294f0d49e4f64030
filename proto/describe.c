/* Targets, transactions and their parts as messages. */
#include "proto/describe.h"

#include "core/clock.h"
#include "core/text.h"

void describe_add_losses(struct arena *arena, ProtobufCMessage *message,
                         const struct losses *losses)
{
    for (enum loss loss = 0; loss < LOSS_COUNT; loss++) {
        if (losses->count[loss])
            message_add_entry(arena, message, "losses", LOSS_COUNT, loss_name(loss),
                              &losses->count[loss]);
    }
}

static char *make_id(struct arena *arena, const uint8_t *id, size_t size)
{
    char text[33] = "";

    if (id_is_set(id, size))
        text_to_hex(text, id, size);
    return (char *)arena_text(arena, text);
}

static Flametap__V1__Part **make_parts(struct arena *arena, const struct part *parts, size_t count)
{
    Flametap__V1__Part **messages = arena_alloc(arena, count * sizeof(void *));

    for (size_t i = 0; messages && i < count && (messages[i] = CREATE(arena, part)); i++) {
        messages[i]->offset = (uint64_t)parts[i].offset;
        messages[i]->duration = (uint64_t)parts[i].duration;
        messages[i]->thread = parts[i].thread;
        messages[i]->name = (char *)parts[i].name;
        messages[i]->span_id = make_id(arena, parts[i].span_id, sizeof parts[i].span_id);
        messages[i]->within = parts[i].within;
    }
    return messages;
}

Flametap__V1__Transaction *describe_transaction(struct arena *arena,
                                                const struct transaction_info *info)
{
    Flametap__V1__Transaction *message = CREATE(arena, transaction);

    if (!message)
        return NULL;
    message->pid = info->pid;
    message->host = (char *)(info->host ? info->host : "");
    message->service = (char *)(info->service ? info->service : "");
    message->trace_id = make_id(arena, info->trace_id, sizeof info->trace_id);
    message->span_id = make_id(arena, info->span_id, sizeof info->span_id);
    message->name = (char *)info->name;
    message->status = (char *)info->status;
    message->start = (uint64_t)info->start;
    message->duration = (uint64_t)info->duration;
    message->open = info->open;
    message->incomplete = info->incomplete;
    message->failed = info->failed;
    message->kept = info->kept;
    message->not_profiled = info->not_profiled;
    message->slices = make_parts(arena, info->slices, info->slice_count);
    message->n_slices = info->slice_count;
    message->spans = make_parts(arena, info->spans, info->span_count);
    message->n_spans = info->span_count;
    message_add_tags(arena, &message->base, "tags", info->tags, info->tag_count);
    return message;
}

Flametap__V1__TimeRange *describe_range(struct arena *arena, struct time_range range)
{
    Flametap__V1__TimeRange *message = CREATE(arena, time_range);

    if (message) {
        message->start = (uint64_t)range.start;
        message->end = (uint64_t)range.end;
    }
    return message;
}

static Flametap__V1__Budget *make_budget(struct arena *arena, const struct budget_report *report)
{
    Flametap__V1__Budget *message = report ? CREATE(arena, budget) : NULL;

    if (!message)
        return NULL;
    message->limit = report->limit;
    message->estimate = report->in_target + report->in_bridge;
    message->in_target = report->in_target;
    message->in_bridge = report->in_bridge;
    message->rate = 1e9 / (double)report->period;
    message->sampled = report->sampled;
    message->traced = report->traced;
    message->change_count = report->change_count;
    message->changes = arena_alloc(arena, budget_report_changes(report) * sizeof(void *));
    for (size_t i = 0; message->changes && i < budget_report_changes(report); i++) {
        Flametap__V1__BudgetChange *change = CREATE(arena, budget_change);

        if (!change)
            break;
        change->time = (uint64_t)report->changes[i].time;
        change->text = (char *)report->changes[i].text;
        message->changes[message->n_changes++] = change;
    }
    return message;
}

static char **make_kinds(struct arena *arena, unsigned kinds, size_t *count)
{
    char **names = arena_alloc(arena, KIND_COUNT * sizeof(char *));

    for (enum kind kind = KIND_CPU; names && kind < KIND_COUNT; kind++) {
        if (kinds & KIND_BIT(kind))
            names[(*count)++] = (char *)kind_name(kind);
    }
    return names;
}

Flametap__V1__Window *describe_window(struct arena *arena, struct plan_window window)
{
    Flametap__V1__Window *message = window.until ? CREATE(arena, window) : NULL;

    if (!message)
        return NULL;
    message->kinds = make_kinds(arena, window.kinds, &message->n_kinds);
    message->until = window.until == TIME_LATEST ? 0 : (uint64_t)window.until;
    message->demanded = window.demanded;
    message->held = window.held;
    return message;
}

static void add_schedule(struct arena *arena, Flametap__V1__Target *message,
                         const struct target_info *info)
{
    message->kinds = make_kinds(arena, info->kinds, &message->n_kinds);
    message->window = describe_window(arena, info->window);
    message->schedule = (char *)(info->schedule ? info->schedule : "");
    message->has_stints = info->has_stints;
    message->stints = arena_alloc(arena, info->stint_count * sizeof(void *));
    for (size_t i = 0; message->stints && i < info->stint_count; i++) {
        Flametap__V1__Stint *stint = CREATE(arena, stint);

        if (!stint)
            return;
        stint->kind = (char *)kind_name(info->stints[i].kind);
        stint->time = describe_range(arena, info->stints[i].time);
        stint->period = (uint64_t)info->stints[i].period;
        message->stints[message->n_stints++] = stint;
    }
}

Flametap__V1__Target *describe_target(struct arena *arena, const struct target_info *info)
{
    Flametap__V1__Target *message = CREATE(arena, target);

    if (!message)
        return NULL;
    message->pid = info->pid;
    message->host = (char *)info->host;
    message->service = (char *)info->service;
    message->runtime = (char *)info->runtime;
    message->sampler = (char *)info->sampler;
    message->hint = (char *)info->hint;
    if (counted_is_set(&info->counted)) {
        message->counted = (char *)info->counted.name;
        message->unit = (char *)counted_unit_name(&info->counted);
    }
    message->state = (char *)info->state;
    message->started = (uint64_t)info->started;
    message->history = describe_range(arena, info->history);
    message->requests = (char *)info->requests;
    message->samples = info->samples;
    message->transactions = info->transactions;
    message->memory = info->memory;
    message->budget = make_budget(arena, info->budget);
    add_schedule(arena, message, info);
    message->untraced = arena_alloc(arena, info->untraced_count * sizeof(void *));
    for (size_t i = 0; message->untraced && i < info->untraced_count; i++)
        message->untraced[message->n_untraced++] = describe_range(arena, info->untraced[i]);
    message_add_tags(arena, &message->base, "labels", info->labels, info->label_count);
    describe_add_losses(arena, &message->base, &info->losses);
    return message;
}

Flametap__V1__Thread *describe_thread(struct arena *arena, const struct profile_thread *thread)
{
    Flametap__V1__Thread *message = CREATE(arena, thread);

    if (message) {
        message->pid = thread->pid;
        message->id = thread->id;
        message->name = (char *)thread->name;
        message->host = (char *)(thread->host ? thread->host : "");
    }
    return message;
}
