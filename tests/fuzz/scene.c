/* A little history. */
#include "tests/fuzz/scene.h"

#include "proto/format.h"
#include "tests/fuzz/fuzz.h"

void scene_open(struct rig *rig)
{
    struct event tagged = {EVENT_SPAN_UPDATE, 2, MS(6),
                           .span = {.context = {{2}, 1},
                                    .name = "",
                                    .status = "500",
                                    .tags = &(struct tag){"k", "v"},
                                    .tag_count = 1}};

    rig_open(rig, 10 * SECOND, 64 * MIB);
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
