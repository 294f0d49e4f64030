/* Windows, as the thread that owns history deals with them. */
#include "session/schedule/windows.h"

#include "core/limit.h"
#include "core/util.h"
#include "session/queries/selection.h"
#include "session/schedule/sampled.h"

#define STARTING_TIME (3 * SECOND)

struct demand {
    struct command command;
    int64_t deadline;
};

struct watch {
    uint64_t ticket;
    struct agenda *agenda;
    struct plan_window told; /* its `until` is 0 before the first answer */
};

static struct agenda *agenda_of(const struct session *session)
{
    return session->demands && !session_has_ended(session) ? session->demands->agenda : NULL;
}

/* Gives the live targets that the query names, the newest first. Start with *passed at 0. */
static struct session *next_named(const struct buffer *sessions, const struct query *query,
                                  size_t *passed)
{
    size_t count = BUFFER_COUNT(sessions, struct session *);

    while (*passed < count) {
        struct session *session = BUFFER_ITEMS(sessions, struct session *)[count - ++*passed];

        if (agenda_of(session) && selection_wants_target(query, session) &&
            !selection_is_by_transaction(query, session))
            return session;
    }
    return NULL;
}

static bool fail_for_no_target(struct error *error)
{
    return error_set(error, ERROR_NOT_FOUND,
                     "no running process that this bridge samples itself matches; /v1/targets "
                     "lists them");
}

static bool make_demand(const struct buffer *sessions, const struct command *command, int64_t now,
                        struct error *error)
{
    size_t passed = 0;
    bool named = false;
    bool obeyed = false;

    for (struct session *session; (session = next_named(sessions, &command->query, &passed));) {
        unsigned kinds = command->demanded & session_kinds(session);

        named = true;
        if (command->interval && !kinds)
            continue;
        obeyed = true;
        windows_follow(session, now);
        agenda_demand(agenda_of(session), command->interval ? kinds : 0, now + command->interval);
    }
    if (!named)
        return fail_for_no_target(error);
    return obeyed || error_set(error, ERROR_INVALID,
                               "kind: no target that matches has it; /v1/targets lists the kinds "
                               "of each");
}

void windows_meet_sdk(struct session *session, int64_t now)
{
    if (!agenda_of(session))
        return;
    windows_follow(session, now);
    agenda_meet_sdk(agenda_of(session), now);
}

void windows_follow(struct session *session, int64_t now)
{
    sampled_age(session);
    if (!agenda_of(session))
        return;
    if (session->stints.told && !(stints_open(&session->stints) & KINDS_OF_TIME))
        history_pass(&session->history, now);
    if (!session->unsampled)
        return;
    for (int64_t time = MAX(session->followed, session->began); time <= now;) {
        struct plan_window window = agenda_window(agenda_of(session), time);

        stints_switch(&session->stints, session->began, time,
                      &(struct event_window){KINDS_OF_TIME, window.kinds, 0});
        time = window.until;
    }
    session->followed = MAX(session->followed, now);
}

static size_t watch_count(const struct window_watches *watches)
{
    return BUFFER_COUNT(&watches->list, struct watch);
}

static struct watch *watch_at(const struct window_watches *watches, size_t index)
{
    return &BUFFER_ITEMS(&watches->list, struct watch)[index];
}

static size_t demand_count(const struct window_watches *watches)
{
    return BUFFER_COUNT(&watches->demands, struct demand);
}

static struct demand *demand_at(const struct window_watches *watches, size_t index)
{
    return &BUFFER_ITEMS(&watches->demands, struct demand)[index];
}

static struct command remove_demand(struct window_watches *watches, size_t index)
{
    struct command command = demand_at(watches, index)->command;

    watches->demands.size -= sizeof(struct demand);
    *demand_at(watches, index) = *demand_at(watches, demand_count(watches));
    return command;
}

void windows_free(struct window_watches *watches)
{
    for (size_t i = 0; i < demand_count(watches); i++)
        query_free(&demand_at(watches, i)->command.query);
    buffer_free(&watches->demands);
    for (size_t i = 0; i < watch_count(watches); i++)
        agenda_put(watch_at(watches, i)->agenda);
    buffer_free(&watches->list);
}

static bool add_watch(struct window_watches *watches, const struct buffer *sessions,
                      const struct command *command, struct error *error)
{
    const struct session *session = next_named(sessions, &command->query, &(size_t){0});

    if (BUFFER_COUNT(&command->query.pids, uint32_t) != 1)
        return error_set(error, ERROR_INVALID, "pid: give that of the one target to watch");
    if (!session)
        return fail_for_no_target(error);

    struct watch watch = {.ticket = command->ticket, .agenda = agenda_of(session)};
    if (!buffer_push(&watches->list, &watch, sizeof watch))
        return error_no_memory(error);
    agenda_get(watch.agenda);
    return true;
}

bool windows_submit(struct window_watches *watches, const struct buffer *sessions,
                    struct command *command, int64_t now, struct error *error)
{
    struct demand demand = {*command, now + MIN(command->interval, STARTING_TIME)};

    if (watch_count(watches) + demand_count(watches) >= LIMIT_WINDOW_WATCHES)
        return error_set(error, ERROR_LIMIT, "%d requests are waiting for windows already",
                         LIMIT_WINDOW_WATCHES);
    if (command->type == COMMAND_WINDOWS)
        return add_watch(watches, sessions, command, error);
    if (!make_demand(sessions, command, now, error))
        return false;
    if (!buffer_push(&watches->demands, &demand, sizeof demand))
        return error_no_memory(error);
    command->query = (struct query){0};
    return true;
}

static bool is_obeyed(const struct command *command, const struct buffer *sessions)
{
    size_t passed = 0;

    for (const struct session *session;
         (session = next_named(sessions, &command->query, &passed));) {
        if (command->demanded & session_kinds(session) & ~stints_open(&session->stints))
            return false;
    }
    return true;
}

bool windows_take_demand(struct window_watches *watches, const struct buffer *sessions, int64_t now,
                         struct command *command)
{
    for (size_t i = 0; i < demand_count(watches); i++) {
        if (now >= demand_at(watches, i)->deadline ||
            is_obeyed(&demand_at(watches, i)->command, sessions)) {
            *command = remove_demand(watches, i);
            return true;
        }
    }
    return false;
}

void windows_cancel(struct window_watches *watches, uint64_t ticket)
{
    for (size_t i = 0; i < demand_count(watches); i++) {
        if (demand_at(watches, i)->command.ticket == ticket) {
            struct command command = remove_demand(watches, i);

            query_free(&command.query);
        }
    }
    for (size_t i = 0; i < watch_count(watches); i++) {
        if (watch_at(watches, i)->ticket != ticket)
            continue;
        agenda_put(watch_at(watches, i)->agenda);
        watches->list.size -= sizeof(struct watch);
        *watch_at(watches, i) = *watch_at(watches, watch_count(watches));
        return;
    }
}

static struct plan_window in_unix_time(struct plan_window window, int64_t wall_offset)
{
    window.until += window.until == TIME_LATEST ? 0 : wall_offset;
    return window;
}

static bool is_same(struct plan_window a, struct plan_window b)
{
    return a.kinds == b.kinds && a.until == b.until && a.demanded == b.demanded && a.held == b.held;
}

void windows_step(struct window_watches *watches, struct outlet outlet, int64_t now,
                  int64_t wall_offset)
{
    watches->due = TIME_LATEST;
    for (size_t i = 0; i < demand_count(watches); i++)
        watches->due = MIN(watches->due, demand_at(watches, i)->deadline);
    for (size_t i = 0; i < watch_count(watches); i++) {
        struct watch *watch = watch_at(watches, i);
        struct plan_window window = agenda_window(watch->agenda, now);

        watches->due = MIN(watches->due, window.until);
        if (is_same(window, watch->told) || outlet_is_full(outlet, watch->ticket))
            continue;

        struct answer *answer = answer_create(watch->ticket);
        watch->told = window;
        answer->window = in_unix_time(window, wall_offset);
        outlet_deliver(outlet, answer);
    }
}

void windows_describe(const struct session *session, int64_t now, struct arena *arena,
                      struct target_info *info)
{
    struct buffer text = {0};

    if (!agenda_of(session))
        return;

    struct plan plan = agenda_plan(agenda_of(session));
    schedule_write(&plan.schedule, &text);
    info->schedule = arena_text(arena, buffer_borrow_text(&text));
    info->window = in_unix_time(agenda_window(agenda_of(session), now), session->wall_offset);
    buffer_free(&text);
}
