/* Puts what a runtime counts into history. */
#include "session/history/counting.h"

#include "core/clock.h"
#include "core/util.h"

/* Above all that a processor maps, and below the frames of session/history/pushed.c. */
#define FIRST_TYPE (UINT64_C(1) << 60)
#define TYPE_SIZE 2

#define OTHER_TYPE "[other type]"

#define LONGEST_PAUSE (600 * SECOND)
#define LONGEST_PART (4 * SECOND)

static uint64_t address_of(const char *type)
{
    return FIRST_TYPE + (hash_text(type, 0) >> 6) * TYPE_SIZE;
}

static uint64_t find_type(struct history *history, struct codemap *code, struct table *types,
                          const struct event *event)
{
    struct event_code type = {.start = address_of(event->counted.type),
                              .size = TYPE_SIZE,
                              .name = event->counted.type,
                              .change = CODE_PRESENT,
                              .kind = FRAME_TYPE};

    if (!table_get(types, type.start) && types->count >= LIMIT_TYPES) {
        type.name = OTHER_TYPE;
        type.start = address_of(OTHER_TYPE);
    }
    if (!table_get(types, type.start) &&
        !(codemap_add_code(code, event->time, &type) && table_put(types, type.start, 1)))
        history_add_loss(history, LOSS_NAMES, 1, event->time, event->time);
    return type.start;
}

void counting_add(struct history *history, struct codemap *code, struct table *types,
                  const struct event *event)
{
    struct event_sample sample = event->counted.sample;
    uint64_t frames[EVENT_MAX_DEPTH];

    if (event->counted.type[0]) {
        uint32_t callers = MIN(sample.depth, EVENT_MAX_DEPTH - 1);

        frames[0] = find_type(history, code, types, event);
        if (callers)
            memcpy(frames + 1, sample.frames, callers * sizeof *frames);
        sample.frames = frames;
        sample.truncated |= callers < sample.depth;
        sample.depth = callers + 1;
    }

    struct record record = {.start = event->time - 1,
                            .weight = sample.weight,
                            .duration = 1,
                            .thread = event->thread,
                            .stack = stacks_get(&history->stacks, &sample),
                            .samples = 1,
                            .kind = (uint8_t)event->counted.kind};
    if (record.stack == STACK_OTHER)
        history_add_loss(history, LOSS_STACKS, 1, event->time, event->time);
    history_add_tickless(history, &record);
    stacks_put(&history->stacks, record.stack);
}

void counting_add_pause(struct history *history, const struct event *event)
{
    struct record record = {.start = MAX(event->pause.since, event->time - LONGEST_PAUSE),
                            .thread = event->thread,
                            .kind = KIND_PAUSES};

    for (; record.start < event->time; record.start += record.duration) {
        record.weight = MIN(event->time - record.start, LONGEST_PART);
        record.duration = (uint32_t)record.weight;
        history_add_tickless(history, &record);
    }
}
