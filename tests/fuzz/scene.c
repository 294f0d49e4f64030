/* A little history. */
#include "tests/fuzz/scene.h"

#include "proto/format.h"
#include "tests/fuzz/fuzz.h"

static void switch_window(struct rig *rig, int64_t time, unsigned sampled)
{
    session_emit(rig->session, SOURCE_SYSTEM,
                 &(struct event){EVENT_WINDOW, 0, time, .window = {KINDS_ALL, sampled, MS(1)}});
}

/* Its schedule has a rest, and it has one event of each other kind. */
static void add_kinds(struct rig *rig)
{
    struct plan plan = {.period = MS(1)};
    uint64_t frames[RIG_MAX_DEPTH];
    uint32_t depth = rig_addresses("AB", frames);

    REQUIRE(schedule_read("wall+alloc:1s,sleep:1s", &plan.schedule, &(struct error){0}));
    rig->session->demands->agenda = agenda_create(&plan, 0);
    rig->session->demands->kinds = KINDS_OF_EVENTS;
    switch_window(rig, 0, KINDS_ALL);
    switch_window(rig, MS(7), 0);
    switch_window(rig, MS(8), KINDS_ALL);
    for (enum kind kind = KIND_ALLOC; kind < KIND_COUNT; kind++) {
        struct event event = {
            EVENT_COUNTED, 2, MS(4),
            .counted = {.kind = kind, .type = kind == KIND_CONTENTION ? "" : "T"}};

        event.counted.sample = (struct event_sample){.frames = frames, .depth = depth, .weight = 9};
        session_emit(rig->session, SOURCE_SAMPLES, &event);
    }
    session_emit(rig->session, SOURCE_SAMPLES,
                 &(struct event){EVENT_PAUSE, 1, MS(5), .pause.since = MS(3)});
}

void scene_open(struct rig *rig)
{
    struct event tagged = {EVENT_SPAN_UPDATE, 2, MS(6),
                           .span = {.context = {{2}, 1},
                                    .name = "",
                                    .status = "500",
                                    .tags = &(struct tag){"k", "v"},
                                    .tag_count = 1}};

    rig_open(rig, 10 * SECOND, 64 * MIB);
    add_kinds(rig);
    rig_request(rig, 1, MS(1), MS(4), 1, "a");
    rig_span(rig, EVENT_SPAN_BEGIN, 2, MS(3), 2, 0, SPAN_REQUEST, "b");
    rig_span(rig, EVENT_SPAN_BEGIN, 2, MS(5), 3, 2, SPAN_CALL, "call");
    session_emit(rig->session, SOURCE_SPANS, &tagged);
    rig_switch(rig, 2, MS(6), 0);
    rig_span(rig, EVENT_SPAN_END, 1, MS(8), 3, 2, SPAN_CALL, "");
    rig_span(rig, EVENT_SPAN_END, 1, MS(9), 2, 0, SPAN_REQUEST, "");
    rig_ticks(rig, 0, 6, STACKS("AB", "Aw"));
    rig_ticks(rig, 6, SCENE_END / MILLISECOND, STACKS("ABC", "A?"));
    session_emit(rig->session, SOURCE_SYSTEM,
                 &(struct event){EVENT_THREAD_NAME, 1, MS(1), .thread_name = "main"});
    session_emit(rig->session, SOURCE_SAMPLES,
                 &(struct event){EVENT_LOSS, 1, MS(11), .loss = {LOSS_MALFORMED, 1, MS(10)}});
    session_emit(rig->session, SOURCE_SYSTEM,
                 &(struct event){.type = EVENT_THREAD_POLL, .time = 2 * SECOND});
    rig_advance(rig, 2 * SECOND);
}

struct buffer scene_write(const char *format_name, const char *parameters)
{
    struct rig rig;
    struct error error;
    struct command command = {.type = COMMAND_PROFILE, .query.to = RIG_EPOCH + SCENE_END};
    const struct format *format = format_find(format_name, &error);
    struct buffer out = {0};

    scene_open(&rig);
    format_prepare(format, &command.query);

    uint64_t ticket = rig_submit(&rig, command, parameters);
    rig_advance(&rig, rig.now + 2 * SECOND);
    format->write(&out, rig_answer(&rig, ticket, 0)->profile, &(struct format_options){0});
    rig_close(&rig);
    return out;
}
