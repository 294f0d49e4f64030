/* The targets for which we run no sampler. */
#include "session/unsampled.h"

#include "session/system/identity.h"

struct member {
    struct process process;
    uint64_t program;
    uint64_t session;
};

static size_t member_count(const struct unsampled *unsampled)
{
    return BUFFER_COUNT(&unsampled->members, struct member);
}

static struct member *member_at(const struct unsampled *unsampled, size_t index)
{
    return &BUFFER_ITEMS(&unsampled->members, struct member)[index];
}

static void remove_member(struct unsampled *unsampled, struct member *member)
{
    engine_end_session(unsampled->engine, member->session);
    engine_leave_seat(unsampled->engine);
    process_close(&member->process);
    unsampled->members.size -= sizeof *member;
    *member = *member_at(unsampled, member_count(unsampled));
}

void unsampled_free(struct unsampled *unsampled)
{
    while (member_count(unsampled))
        remove_member(unsampled, member_at(unsampled, 0));
    buffer_free(&unsampled->members);
}

static void begin_session(struct unsampled *unsampled, struct member *member, const char *runtime,
                          const char *hint)
{
    struct demands *demands = demands_create();
    struct target target = {.runtime = runtime, .sampler = NO_SAMPLER};
    int64_t now = clock_now();

    demands->agenda = agenda_create(unsampled->plan, now);
    identity_read(&target, &member->process, unsampled->labels);
    target.hint = arena_text(&target.text, hint);
    member->program = process_program(&member->process);
    member->session = engine_begin_session(unsampled->engine, &target, demands, now);
    inlet_open((struct inlet){unsampled->engine, member->session, SOURCE_KERNEL}, now);
}

bool unsampled_add(struct unsampled *unsampled, pid_t pid, const char *runtime, const char *hint,
                   struct error *error)
{
    struct member member = {0};

    if (!process_open(&member.process, pid, error))
        return false;
    if (!engine_take_seat(unsampled->engine, error)) {
        process_close(&member.process);
        return false;
    }
    (void)pthread_mutex_lock(&unsampled->lock);

    bool added = buffer_reserve_item(&unsampled->members, sizeof member);
    if (added) {
        begin_session(unsampled, &member, runtime, hint);
        BUFFER_PUSH(&unsampled->members, member);
    }
    (void)pthread_mutex_unlock(&unsampled->lock);
    if (added)
        return true;
    engine_leave_seat(unsampled->engine);
    process_close(&member.process);
    return error_no_memory(error);
}

bool unsampled_has(struct unsampled *unsampled, const struct process *process)
{
    bool found = false;

    (void)pthread_mutex_lock(&unsampled->lock);
    for (size_t i = member_count(unsampled); i-- > 0;) {
        struct member *member = member_at(unsampled, i);

        if (member->process.pid != process->pid)
            continue;
        found = member->process.start_ticks == process->start_ticks &&
                member->process.user == process->user &&
                member->program == process_program(process);
        if (!found)
            remove_member(unsampled, member);
    }
    (void)pthread_mutex_unlock(&unsampled->lock);
    return found;
}

size_t unsampled_sweep(struct unsampled *unsampled)
{
    (void)pthread_mutex_lock(&unsampled->lock);
    for (size_t i = member_count(unsampled); i-- > 0;) {
        if (!process_is_alive(&member_at(unsampled, i)->process))
            remove_member(unsampled, member_at(unsampled, i));
    }

    size_t count = member_count(unsampled);
    (void)pthread_mutex_unlock(&unsampled->lock);
    return count;
}
