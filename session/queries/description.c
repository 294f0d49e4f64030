/* Describes targets and transactions. */
#include "session/queries/description.h"

#include "core/util.h"
#include "session/schedule/sampled.h"
#include "session/schedule/windows.h"

static struct tag copy_tag(struct arena *arena, struct tag tag)
{
    return (struct tag){arena_text(arena, tag.key), arena_text(arena, tag.value)};
}

/* What lies within the transaction of (start, end]. */
static struct part clip(const struct transaction *transaction, int64_t duration, int64_t start,
                        int64_t end)
{
    int64_t offset = MIN(MAX(start - transaction->start, 0), duration);

    return (struct part){.offset = offset,
                         .duration = MIN(MAX(end - transaction->start, offset), duration) - offset,
                         .name = ""};
}

/* Plus one, or 0 if it has no such child. */
static uint32_t position_of(const struct transaction *transaction, uint32_t number)
{
    const struct child_span *child =
        transaction->extra ? transaction_numbered_child(transaction, number) : NULL;

    return child ? (uint32_t)(child - transaction_child(transaction, 0)) + 1 : 0;
}

static void add_parts(struct transaction_info *info, struct arena *arena,
                      const struct transaction *transaction)
{
    const struct buffer *children = transaction->extra ? &transaction->extra->children : NULL;
    size_t slice_count = BUFFER_COUNT(&transaction->slices, struct slice);
    size_t span_count = children ? BUFFER_COUNT(children, struct child_span) : 0;
    struct part *parts = arena_alloc(arena, (slice_count + span_count) * sizeof *parts);

    if (!parts)
        return;
    info->slices = parts;
    info->slice_count = slice_count;
    for (size_t i = 0; i < slice_count; i++, parts++) {
        const struct slice *slice = &BUFFER_ITEMS(&transaction->slices, struct slice)[i];

        *parts = clip(transaction, info->duration, slice->start, slice->end);
        parts->thread = slice->thread;
        parts->within = position_of(transaction, slice->span);
    }
    info->spans = parts;
    info->span_count = span_count;
    for (size_t i = 0; i < span_count; i++, parts++) {
        const struct child_span *child = &BUFFER_ITEMS(children, struct child_span)[i];

        *parts = clip(transaction, info->duration, child->start, child->end);
        parts->name = arena_text(arena, labels_find(child->labels, LABEL_NAME));
        parts->within = position_of(transaction, child->parent);
        memcpy(parts->span_id, child->span_id, sizeof parts->span_id);
    }
}

struct transaction_info description_of_transaction(struct arena *arena, struct selected selected,
                                                   int64_t now, bool with_parts)
{
    const struct transaction *transaction = selected.transaction;
    const struct target *target = &selected.session->target;
    const char *service = tags_find(&target->labels, "service");
    bool open = transaction_is_open(transaction);
    struct transaction_info info = {
        .pid = target->pid,
        .host = arena_text(arena, target->host),
        .service = arena_text(arena, service ? service : ""),
        .name = arena_text(arena, labels_find(transaction->labels, LABEL_NAME)),
        .status = arena_text(arena, labels_find(transaction->labels, LABEL_STATUS)),
        .start = transaction->start + selected.session->wall_offset,
        .duration = MAX((open ? now : transaction->end) - transaction->start, 0),
        .open = open,
        .incomplete = transaction->incomplete,
        .failed = transaction->failed,
        .not_profiled = sampled_misses(selected.session, KIND_DEFAULT, transaction),
        .kept = transaction->kept};
    struct tag tags[QUERY_MAX_TAGS];
    size_t position = 0;

    memcpy(info.trace_id, transaction->trace_id, sizeof info.trace_id);
    memcpy(info.span_id, transaction->span_id, sizeof info.span_id);
    for (struct tag tag; labels_next_tag(transaction->labels, &position, &tag);)
        tags[info.tag_count++] = copy_tag(arena, tag);
    info.tags = arena_copy(arena, tags, info.tag_count * sizeof *tags);
    if (with_parts)
        add_parts(&info, arena, transaction);
    return info;
}

void description_add_transaction(struct answer *answer, struct selected selected, int64_t now)
{
    struct transaction_info info = description_of_transaction(&answer->arena, selected, now, false);

    BUFFER_PUSH(&answer->transactions, info);
}

static const char *describe_requests(const struct session *session)
{
    if (session_was_withheld(session, TIME_EARLIEST))
        return "some";
    if (session->untraced.size)
        return "windows";
    return session->sources[SOURCE_SPANS].final != TIME_EARLIEST || session->marks.has_transactions
               ? "all"
               : "off";
}

struct target_info description_of_target(struct arena *arena, const struct session *session,
                                         int64_t now)
{
    const struct target *target = &session->target;
    const char *service = tags_find(&target->labels, "service");
    int64_t offset = session->wall_offset;
    int64_t end = MIN(session->ended, now);
    struct tag *labels = arena_alloc(arena, target->labels.size);
    struct time_range *rests = arena_copy(arena, session->untraced.data, session->untraced.size);
    struct target_info info = {
        .pid = target->pid,
        .host = arena_text(arena, target->host),
        .service = arena_text(arena, service ? service : ""),
        .runtime = arena_text(arena, target->runtime),
        .sampler = arena_text(arena, target->sampler),
        .hint = arena_text(arena, target->hint ? target->hint : ""),
        .state = session_has_ended(session) ? "ended" : "running",
        .requests = describe_requests(session),
        .budget = session->demands ? meter_report(&session->demands->meter, arena, offset) : NULL,
        .started = target->started,
        .on_demand = session_is_on_demand(session),
        .history = {session_oldest(session) + offset, end + offset},
        .untraced = rests,
        .untraced_count = rests ? BUFFER_COUNT(&session->untraced, struct time_range) : 0,
        .samples = session->history.samples,
        .transactions = session->transactions.begun,
        .memory = session_bytes(session),
        .labels = labels,
        .label_count = labels ? BUFFER_COUNT(&target->labels, struct tag) : 0,
        .counted = target->counted,
        .kinds = session_kinds(session),
        .losses = session->history.losses};

    sampled_describe(session, (struct time_range){session_oldest(session), end}, arena, &info);
    windows_describe(session, now, arena, &info);
    for (size_t i = 0; labels && i < info.label_count; i++)
        labels[i] = copy_tag(arena, BUFFER_ITEMS(&target->labels, struct tag)[i]);
    for (size_t i = 0; rests && i < info.untraced_count; i++)
        rests[i] = (struct time_range){rests[i].start + offset, MIN(rests[i].end, end) + offset};
    return info;
}
