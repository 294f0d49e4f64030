/* Turns a window into parcels of profiles. */
#include "bridge/sinks/packing.h"

#include <stdlib.h>

#include "core/idle.h"
#include "core/random.h"
#include "core/schedule.h"
#include "core/split.h"
#include "core/thin.h"
#include "core/units.h"
#include "core/util.h"

#define LEAST_SIZE KIB

/* The profile that is being packed. */
struct job {
    struct packing *packing;
    void *state;
    struct sink *sink;
    struct piece piece;
};

/* Targets with the same key share a profile. */
struct member {
    uint64_t key;
    const struct target_info *target;
};

static bool read_size(struct packing *packing, const char *value, struct error *error)
{
    if (!units_read_size(value, &packing->max_size, error))
        return error_set(error, error->code, "max_size: %s", error->text);
    return packing->max_size >= LEAST_SIZE ||
           error_set(error, ERROR_INVALID, "max_size: it must be at least 1KB");
}

bool packing_open(struct packing *packing, const struct sink_spec *spec, const char *format,
                  struct error *error)
{
    packing->spec = spec;
    packing->format = format_find(format, error);
    for (size_t i = 0; packing->format && i < BUFFER_COUNT(&spec->options, struct tag); i++) {
        const struct tag *option = &BUFFER_ITEMS(&spec->options, struct tag)[i];

        if (strcmp(option->key, "max_size") == 0 && !read_size(packing, option->value, error))
            return false;
        if (strcmp(option->key, "scale") == 0 &&
            !units_read_switch(option->value, &packing->scales, error))
            return error_set(error, error->code, "scale: %s", error->text);
        if (format_options_has(option->key) &&
            !format_options_set(&packing->options, option->key, option->value, error))
            return false;
    }
    return packing->format != NULL;
}

void packing_close(struct packing *packing)
{
    arrears_free(&packing->arrears);
}

void packing_write(const struct packing *packing, const struct piece *piece, struct buffer *out)
{
    struct buffer notes = {0};
    struct error ignored;

    /* It has rows and is within the format's limits, so only memory can be short. */
    if (!format_write(packing->format, piece->profile, &piece->options, out, &notes, &ignored))
        out->failed = true;
    buffer_free(&notes);
}

static uint64_t count_samples(const struct job *job, const struct profile *profile)
{
    int64_t period = job->piece.options.period;

    if (kind_is_of_events(profile->kind))
        return profile_total(profile).samples;
    return (uint64_t)((profile_total(profile).time + period / 2) / period);
}

/* What can be told without encoding it. */
static bool may_fit(const struct job *job, const struct profile *profile)
{
    const struct packing *packing = job->packing;

    return (!packing->max_rows || profile_row_count(profile) <= packing->max_rows) &&
           (!packing->max_samples || count_samples(job, profile) <= packing->max_samples) &&
           (!packing->max_duration || profile->end - profile->start <= packing->max_duration);
}

/* Unless `forced`, a parcel that is too large is not posted. */
static bool try_posting(struct job *job, const struct profile *profile, bool forced)
{
    const struct packing *packing = job->packing;
    struct parcel parcel = {.samples = count_samples(job, profile)};

    job->piece.profile = profile;

    size_t size = packing->pack(job->state, &job->piece, &parcel);
    if (forced ||
        (size <= packing->max_size && parcel.body.size <= packing->spec->queue_limit / 2)) {
        sink_post(job->sink, &parcel);
        job->piece.number++;
        return true;
    }
    buffer_free(&parcel.body);
    buffer_free(&parcel.address);
    return false;
}

/* Each call halves the rows or the time, so it goes fewer than 100 deep. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void post_pieces(struct job *job, const struct profile *profile)
{
    struct profile halves[2];

    if (!profile_row_count(profile) || (may_fit(job, profile) && try_posting(job, profile, false)))
        return;
    if (split(profile, job->piece.options.period, halves)) {
        for (size_t i = 0; i < COUNT_OF(halves); i++) {
            post_pieces(job, &halves[i]);
            buffer_free(&halves[i].rows);
        }
        return;
    }
    /* One stack is too large by itself. Its time goes to [other], so that the total is right. */
    for (size_t i = 0; i < profile_row_count(profile); i++)
        profile_row(profile, i)->stack = 0;
    (void)try_posting(job, profile, true);
}

/* A process that has called exec is several targets with one pid. A query tells them apart only by
 * their service, so of those that share that too, the last stands for all. */
static void list_members(struct buffer *members, const struct window *window, bool each_target)
{
    struct table seen = {0};

    for (size_t i = window->target_count; i-- > 0;) {
        const struct target_info *target = &window->targets[i];
        uint64_t identity = hash_text(target->service, hash_text(target->host, target->pid));
        struct member member = {
            each_target ? identity : tags_hash(target->labels, target->label_count), target};

        if (!table_get(&seen, identity) && table_put(&seen, identity, 1))
            BUFFER_PUSH(members, member);
    }
    table_free(&seen);
}

static int order_members(const void *left, const void *right)
{
    return COMPARE(((const struct member *)left)->key, ((const struct member *)right)->key);
}

static struct answer *ask(const struct job *job, enum kind kind, const struct member *members,
                          size_t count)
{
    struct command command = {.type = COMMAND_PROFILE, .query.kind = kind};
    struct query *query = &command.query;
    const struct target_info *target = members[0].target;

    (void)sink_query(job->sink, job->piece.window, query);
    format_prepare(job->packing->format, query);
    query->linked |= job->packing->linked;
    buffer_clear(&query->pids);
    for (size_t i = 0; i < count; i++)
        BUFFER_PUSH(&query->pids, members[i].target->pid);
    for (size_t i = 0; i < target->label_count; i++) {
        struct tag label = target->labels[i];

        if (strcmp(label.key, "service") != 0 && strcmp(label.key, "host") != 0)
            continue;
        label = (struct tag){arena_text(&query->text, label.key),
                             arena_text(&query->text, label.value)};
        BUFFER_PUSH(&query->tags, label);
    }

    /* Requests that hang in one place for a whole window look like a pool, and a backend shows no
     * note that they were left out. So idle threads are hidden here, where requests are spared. */
    bool hides_idle = query_hides_idle(query);
    query->idle = true;

    struct answer *answer = sink_ask(job->sink, &command);
    if (answer && hides_idle && answer->profile->kind == KIND_WALL &&
        !answer->profile->transactions)
        idle_hide_outside_transactions(answer->profile);
    return answer;
}

/* The kinds whose sampling brings some of this one. */
static unsigned sources_of(enum kind kind)
{
    return kind_is_of_events(kind) ? KIND_BIT(kind) : KINDS_OF_TIME;
}

/* Whether a pause in that kind is a rest. One that is only ever asked for has none. */
static bool is_planned(const struct target_info *target, enum kind kind)
{
    struct schedule schedule;
    struct error ignored;

    if (!target->schedule || !schedule_read(target->schedule, &schedule, &ignored))
        return false;
    return (schedule_kinds(&schedule) & sources_of(kind)) != 0;
}

static struct instalment instalment_of(const struct window *window, const struct profile *profile,
                                       const struct member *members, size_t count)
{
    const struct coverage *coverage = &profile->coverage;
    struct instalment instalment = {.sampled = coverage->sampled};
    double ahead = 0;
    bool endless = false;

    for (size_t i = 0; i < count; i++) {
        const struct plan_window *now = &members[i].target->window;

        if (is_planned(members[i].target, profile->kind))
            instalment.rested = coverage->time - coverage->sampled;
        if (!(now->kinds & sources_of(profile->kind)))
            continue;
        endless |= now->until == TIME_LATEST;
        ahead += (double)MAX(now->until - window->time.end, 0);
    }
    /* In the coverage's own terms, which may be the time of transactions. */
    ahead *= (double)coverage->time / (double)(window->time.end - window->time.start);
    instalment.ahead = endless ? TIME_LATEST : (int64_t)MIN(ahead / (double)count, 0x1p62);
    return instalment;
}

/* Leaves it so that its weights over its duration are a true rate. */
static void account_for_rests(struct job *job, struct profile *profile,
                              const struct member *members, size_t count)
{
    struct packing *packing = job->packing;
    const struct buffer *ranges = &profile->coverage.ranges;
    double factor = 1;

    if (packing->scales)
        factor = arrears_settle(&packing->arrears, members[0].key + profile->kind,
                                instalment_of(job->piece.window, profile, members, count));
    if (factor > 1)
        arrears_scale(profile, factor, (double)random_below(1 << 20) / (1 << 20),
                      packing->spares_spans);

    double share = coverage_share(&profile->coverage) * factor;
    int64_t duration = (int64_t)((double)(profile->end - profile->start) * share);
    if (ranges->size)
        profile->start = BUFFER_ITEMS(ranges, struct time_range)[0].start;
    profile->end = profile->start + duration;
}

static void pack_kind(struct job *job, enum kind kind, const struct member *members, size_t count)
{
    const struct packing *packing = job->packing;
    int64_t period = job->piece.window->period;
    struct answer *answer = ask(job, kind, members, count);

    if (!answer)
        return;
    if (!answer->profile->in_order)
        account_for_rests(job, answer->profile, members, count);
    if (!kind_is_of_events(answer->profile->kind) && (packing->counts || packing->spec->period))
        thin(answer->profile, period, (int64_t)random_below((uint64_t)period));
    job->piece.number = 0;
    if (!packing->wants || packing->wants(job->state, answer->profile))
        post_pieces(job, answer->profile);
    answer_destroy(answer);
}

/* To ask for events that none of them samples would only cost time. */
static bool is_worth_asking(enum kind kind, const struct member *members, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct target_info *target = members[i].target;

        if (!kind_is_of_events(kind) || is_planned(target, kind))
            return true;
        for (size_t j = 0; j < target->stint_count; j++) {
            if (target->stints[j].kind == kind)
                return true;
        }
    }
    return false;
}

void packing_collect(struct packing *packing, void *state, struct sink *sink,
                     const struct window *window, unsigned kinds)
{
    struct buffer list = {0};

    if (packing->spec->only)
        kinds = KIND_BIT(packing->spec->only);
    list_members(&list, window, packing->each_target);
    buffer_sort(&list, sizeof(struct member), order_members);

    const struct member *members = BUFFER_ITEMS(&list, struct member);
    size_t count = BUFFER_COUNT(&list, struct member);
    for (size_t first = 0, end = 0; first < count; first = end) {
        struct job job = {
            packing,
            state,
            sink,
            {.target = members[first].target, .window = window, .options = packing->options}};

        while (end < count && members[end].key == members[first].key)
            end++;
        job.piece.options.period = window->period;
        job.piece.options.now = window->time.end;
        for (enum kind kind = KIND_DEFAULT; kind < KIND_COUNT; kind++) {
            if (kinds & KIND_BIT(kind) && is_worth_asking(kind, &members[first], end - first))
                pack_kind(&job, kind, &members[first], end - first);
        }
    }
    arrears_turn(&packing->arrears);
    buffer_free(&list);
}
