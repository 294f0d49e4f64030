/* Samples that a target took itself. */
#include "session/history/pushed.h"

#include "core/clock.h"

/* Above all that a processor maps, and below EVENT_STAND_IN. */
#define FIRST_ADDRESS (UINT64_C(1) << 61)
#define FRAME_SIZE 4

#define MAX_FRAMES 65536
#define HEAVIEST_SAMPLE (3600 * SECOND)

void pushed_free(struct pushed *pushed)
{
    table_free(&pushed->last_used);
    buffer_free(&pushed->frames);
}

void pushed_begin_batch(struct pushed *pushed)
{
    buffer_clear(&pushed->frames);
}

static bool load(struct pushed *pushed, const struct sdk_mark *mark, uint64_t address)
{
    struct event_module module = {hash_text(mark->texts[2], 0), mark->texts[2]};
    struct code_line line = {
        .place = {mark->texts[1][0] ? mark->texts[1] : NULL, (uint32_t)MIN(mark->key, INT32_MAX)}};
    struct event_code code = {.start = address,
                              .size = FRAME_SIZE,
                              .module = module.name[0] ? module.id : 0,
                              .name = mark->texts[0][0] ? mark->texts[0] : "[anonymous]",
                              .change = CODE_LOADED,
                              .kind = mark->flags & SDK_FRAME_NATIVE ? FRAME_NATIVE : FRAME_MANAGED,
                              .line_count = line.place.file && line.place.line,
                              .lines = &line,
                              .place = line.place};

    if (code.module)
        (void)codemap_add_module(pushed->code, &module);
    return codemap_add_code(pushed->code, MAX(pushed->history->horizon, 0), &code);
}

void pushed_add_frame(struct pushed *pushed, const struct sdk_mark *mark, int64_t now)
{
    uint64_t hash = hash_bytes(&mark->key, sizeof mark->key, mark->flags);

    if (BUFFER_COUNT(&pushed->frames, uint64_t) == MAX_FRAMES)
        return;
    for (size_t i = 0; i < COUNT_OF(mark->texts); i++)
        hash = hash_text(mark->texts[i], hash);

    uint64_t address = FIRST_ADDRESS + (hash >> 6) * FRAME_SIZE;
    if ((!table_get(&pushed->last_used, address) && !load(pushed, mark, address)) ||
        !table_put(&pushed->last_used, address, (uint64_t)now))
        history_add_loss(pushed->history, LOSS_NAMES, 1, now, now);
    /* A caller is named by the byte before its address. */
    address++;
    BUFFER_PUSH(&pushed->frames, address);
}

bool pushed_add_sample(struct pushed *pushed, const struct sdk_mark *mark, enum kind kind,
                       int64_t time)
{
    struct cursor numbers = mark->frames;
    uint64_t frames[EVENT_MAX_DEPTH];
    struct event_sample sample = {
        .frames = frames, .state = SAMPLE_PUSHED, .weight = (int64_t)mark->key};

    if (!mark->key || mark->key > HEAVIEST_SAMPLE)
        return false;
    while (cursor_left(&numbers) && sample.depth < EVENT_MAX_DEPTH) {
        size_t number = cursor_u16(&numbers);

        if (number >= BUFFER_COUNT(&pushed->frames, uint64_t))
            return false;
        frames[sample.depth++] = BUFFER_ITEMS(&pushed->frames, uint64_t)[number];
    }
    sample.truncated = cursor_left(&numbers) > 0;
    history_add_instant(pushed->history, kind, mark->thread, time, &sample);
    return true;
}

void pushed_prune(struct pushed *pushed, int64_t horizon)
{
    size_t position = 0;

    for (struct table_slot *slot; (slot = table_next(&pushed->last_used, &position));) {
        struct event_code code = {
            .start = slot->key, .size = FRAME_SIZE, .name = "", .change = CODE_UNLOADED};

        if ((int64_t)slot->value <= horizon && codemap_add_code(pushed->code, horizon, &code))
            table_remove(&pushed->last_used, code.start);
    }
}
