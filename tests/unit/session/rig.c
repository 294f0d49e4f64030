/* A hub with one live session, fed by hand. */
#include "tests/unit/session/rig.h"

#include <ctype.h>
#include <stdio.h>

#include "session/recordings/revival.h"

#define CODE_SIZE 0x100

static void keep(void *context, struct answer *answer)
{
    buffer_append(&((struct rig *)context)->answers, &answer, sizeof(struct answer *));
}

static bool is_full(void *context, uint64_t ticket)
{
    (void)ticket;
    return ((struct rig *)context)->outlet_full;
}

static struct session *add_session(struct rig *rig, uint32_t pid, const char *service,
                                   size_t memory)
{
    struct target target = {.host = "host", .pid = pid, .runtime = "", .sampler = ""};
    struct error error;

    target_add_label(&target, "service", service);
    rig->session = session_create(&target, demands_create(), memory, rig->now);
    hub_add_session(rig->hub, rig->session);
    assert_true(session_open(rig->session, SOURCE_SAMPLES, rig->now, &error));
    assert_true(session_open(rig->session, SOURCE_SPANS, rig->now, &error));
    for (uint64_t letter = 'A'; letter <= 'z'; letter++) {
        enum code_role role =
            letter == 'w' ? ROLE_WAIT : (letter == 'p' ? ROLE_SAFEPOINT : ROLE_PLAIN);
        struct event event = {.type = EVENT_CODE,
                              .code = {.start = letter * CODE_SIZE,
                                       .size = CODE_SIZE,
                                       .name = (char[]){(char)letter, 0},
                                       .change = CODE_PRESENT,
                                       .role = role}};

        session_emit(rig->session, SOURCE_SAMPLES, &event);
    }
    return rig->session;
}

struct session *rig_add_session(struct rig *rig, uint32_t pid, const char *service)
{
    return add_session(rig, pid, service, 64 * MIB);
}

void rig_open(struct rig *rig, int64_t history, size_t memory)
{
    *rig = (struct rig){.hub = hub_create((struct hub_limits){history, memory},
                                          (struct outlet){keep, is_full, rig})};
    hub_set_wall_offset(rig->hub, RIG_EPOCH);
    add_session(rig, RIG_PID, "shop", memory);
}

void rig_close(struct rig *rig)
{
    hub_destroy(rig->hub);
    for (size_t i = 0; i < BUFFER_COUNT(&rig->answers, struct answer *); i++)
        answer_destroy(BUFFER_ITEMS(&rig->answers, struct answer *)[i]);
    buffer_free(&rig->answers);
}

uint32_t rig_addresses(const char *stack, uint64_t frames[RIG_MAX_DEPTH])
{
    uint32_t depth = (uint32_t)strlen(stack);

    for (uint32_t i = 0; i < depth; i++)
        frames[i] = (uint64_t)stack[depth - 1 - i] * CODE_SIZE + 8;
    return depth;
}

void rig_sample(struct rig *rig, uint32_t thread, int64_t time, const char *stack)
{
    uint64_t frames[RIG_MAX_DEPTH];
    uint32_t depth = rig_addresses(stack, frames);
    bool native = depth && islower((unsigned char)stack[depth - 1]);
    struct event event = {
        .type = EVENT_SAMPLE,
        .thread = thread,
        .time = time,
        .sample = {frames, hash_text(stack, 0), depth, native ? SAMPLE_EXTERNAL : SAMPLE_RUNNING}};

    session_emit(rig->session, SOURCE_SAMPLES, &event);
}

void rig_ticks(struct rig *rig, int from, int to, const char *const *stacks)
{
    for (int tick = from + 1; tick <= to; tick++) {
        for (uint32_t i = 0; stacks[i]; i++)
            rig_sample(rig, i + 1, MS(tick), stacks[i]);
    }
}

void rig_span(struct rig *rig, enum event_type type, uint32_t thread, int64_t time, uint64_t key,
              uint64_t parent, enum span_role role, const char *name)
{
    struct event event = {.type = type,
                          .thread = thread,
                          .time = time,
                          .span = {.context = {{key, parent}, parent ? 2 : 1},
                                   .role = role,
                                   .trace_id[15] = (uint8_t)key,
                                   .name = name,
                                   .status = ""}};

    session_emit(rig->session, SOURCE_SPANS, &event);
}

void rig_switch(struct rig *rig, uint32_t thread, int64_t time, uint64_t key)
{
    session_emit(
        rig->session, SOURCE_SPANS,
        &(struct event){
            .type = EVENT_SWITCH, .thread = thread, .time = time, .context = {{key}, key != 0}});
}

void rig_request(struct rig *rig, uint32_t thread, int64_t start, int64_t end, uint64_t key,
                 const char *name)
{
    rig_span(rig, EVENT_SPAN_BEGIN, thread, start, key, 0, SPAN_REQUEST, name);
    rig_switch(rig, thread, end, 0);
    rig_span(rig, EVENT_SPAN_END, thread, end, key, 0, SPAN_REQUEST, "");
}

void rig_advance(struct rig *rig, int64_t time)
{
    rig->now = time;
    if (rig->session) {
        session_quiet(rig->session, SOURCE_SAMPLES, time);
        session_quiet(rig->session, SOURCE_SPANS, time);
    }
    for (int steps = 0; hub_step(rig->hub, time); steps++)
        assert_true(steps < 100000);
}

uint64_t rig_submit(struct rig *rig, struct command command, const char *parameters)
{
    char copy[256];
    struct error error;

    (void)snprintf(copy, sizeof copy, "%s", parameters);
    for (char *rest = copy; rest && *rest;) {
        char *value = strsep(&rest, "&");
        const char *name = strsep(&value, "=");

        assert_true(query_set(&command.query, name, value, &error));
    }
    if (!command.ticket)
        command.ticket = ++rig->last_ticket;
    hub_submit(rig->hub, &command, rig->now);
    return command.ticket;
}

struct answer *rig_answer(const struct rig *rig, uint64_t ticket, size_t index)
{
    for (size_t i = 0; i < BUFFER_COUNT(&rig->answers, struct answer *); i++) {
        struct answer *answer = BUFFER_ITEMS(&rig->answers, struct answer *)[i];

        if (answer->ticket == ticket && index-- == 0)
            return answer;
    }
    return NULL;
}

struct answer *rig_ask(struct rig *rig, const char *parameters)
{
    uint64_t ticket = rig_submit(rig, (struct command){.type = COMMAND_PROFILE}, parameters);

    rig_advance(rig, rig->now);
    if (!rig_answer(rig, ticket, 0))
        rig_advance(rig, rig->now + 2 * SECOND);
    assert_non_null(rig_answer(rig, ticket, 0));
    return rig_answer(rig, ticket, 0);
}

struct session *rig_revive(const struct recorded_target *target, size_t memory)
{
    struct revival revival;

    if (!revival_begin(&revival, target, memory))
        return NULL;
    revival_add(&revival, &target->samples, TIME_LATEST);
    if (revival_end(&revival))
        return revival.session;
    session_destroy(revival.session);
    return NULL;
}

struct weight weight_in(const struct profile *profile, const char *stack)
{
    struct weight weight = {0};

    for (size_t i = 0; i < profile_row_count(profile); i++) {
        const struct profile_stack *frames = profile_stack(profile, profile_row(profile, i)->stack);
        struct buffer text = {0};

        for (uint32_t j = 0; j < frames->depth; j++)
            buffer_append_text(&text, profile_frame(profile, frames->frames[j])->name);
        if (strcmp(buffer_borrow_text(&text), stack) == 0)
            weight_add(&weight, profile_row(profile, i)->weight);
        buffer_free(&text);
    }
    return weight;
}

int64_t time_in(const struct profile *profile, const char *stack)
{
    return weight_in(profile, stack).time;
}

void rig_run(struct rig *rig, int from, int to, const char *const *stacks)
{
    for (int second = from; second < to; second++) {
        rig_ticks(rig, second * 1000, second * 1000 + 1000, stacks);
        session_emit(rig->session, SOURCE_SYSTEM,
                     &(struct event){.type = EVENT_THREAD_POLL, .time = second * SECOND});
        rig_advance(rig, (second + 1) * SECOND);
    }
}

int rig_set_up(void **state)
{
    static struct rig rig;

    rig_open(&rig, 10 * SECOND, 64 * MIB);
    *state = &rig;
    return 0;
}

int rig_tear_down(void **state)
{
    rig_close(*state);
    return 0;
}
