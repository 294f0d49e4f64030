/* Reads, writes and mutates scripts. */
#include "tests/fuzz/script.h"

#include "tests/unit/core/check.h"
#include "tests/unit/decoders/writer.h"

enum {
    VARINT = 0,
    FIXED_64 = 1,
    BYTES = 2,
};

#define MAX_STEPS 512
#define MAX_VERB 40
#define MAX_GROWTH 64

bool script_next(struct cursor *script, struct step *step)
{
    uint64_t tag = cursor_varint(script);

    *step = (struct step){.verb = tag >> 3, .wire_type = tag & 7};
    if (step->wire_type == BYTES)
        step->bytes = cursor_slice(script, cursor_varint(script));
    else
        step->value = step->wire_type == VARINT ? cursor_varint(script) : cursor_u64(script);
    return !script->failed && step->verb && step->wire_type <= BYTES;
}

static void add_step(struct buffer *script, const struct step *step)
{
    varint_append(script, step->verb << 3 | step->wire_type);
    if (step->wire_type == FIXED_64)
        put_number(script, step->value, 8);
    else
        varint_append(script, step->wire_type == BYTES ? cursor_left(&step->bytes) : step->value);
    buffer_append(script, step->bytes.at, cursor_left(&step->bytes));
}

void script_add(struct buffer *script, uint64_t verb, const void *bytes, size_t size)
{
    add_step(script, &(struct step){verb, .bytes = cursor_over(bytes, size), BYTES});
}

void script_add_value(struct buffer *script, uint64_t verb, uint64_t value)
{
    add_step(script, &(struct step){verb, value, .wire_type = VARINT});
}

/* One that is near the old one, near a power of two, or near the end of the range. */
static uint64_t mutate_value(uint64_t value, uint64_t *seed)
{
    uint64_t power = UINT64_C(1) << random_under(seed, 64);
    uint64_t nudge = random_under(seed, 5) - 2;
    const uint64_t choices[] = {value + nudge, value + power, value - power,
                                power + nudge, nudge,         (UINT64_C(1) << 62) + nudge,
                                power - 1,     value ^ power, (UINT64_C(1) << 63) + nudge};

    return choices[random_under(seed, COUNT_OF(choices))];
}

static void mutate_bytes(struct buffer *out, struct cursor bytes, uint64_t *seed)
{
    size_t size = cursor_left(&bytes);

    buffer_append(out, bytes.at, size);
    REQUIRE(buffer_reserve(out, MAX_GROWTH));
    if (size >= 8 && random_under(seed, 4) == 0) {
        size_t at = random_under(seed, size - 7);
        uint64_t value;

        memcpy(&value, out->data + at, sizeof value);
        memcpy(out->data + at, &(uint64_t){mutate_value(value, seed)}, sizeof value);
    } else {
        out->size = LLVMFuzzerMutate(out->data, size, size + MAX_GROWTH);
    }
}

/* 0 if it is no script. */
static size_t read_steps(struct cursor script, struct buffer *steps)
{
    struct step step;

    while (cursor_left(&script)) {
        if (!script_next(&script, &step) || BUFFER_COUNT(steps, struct step) == MAX_STEPS)
            return 0;
        BUFFER_PUSH(steps, step);
    }
    return BUFFER_COUNT(steps, struct step);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the input is nested. */
static void mutate(struct buffer *out, struct cursor script, uint64_t *seed)
{
    struct buffer list = {0};
    struct buffer inner = {0};
    size_t count = read_steps(script, &list);

    if (!count) {
        buffer_free(&list);
        mutate_bytes(out, script, seed);
        return;
    }

    const struct step *steps = BUFFER_ITEMS(&list, struct step);
    size_t from = random_under(seed, count);
    struct step step = steps[from];
    uint64_t way = random_under(seed, 20);
    bool keeps_old = way < 3;
    size_t to = keeps_old || way == 3 ? random_under(seed, count) : from;

    if (way == 0) {
        step = (struct step){1 + random_under(seed, random_under(seed, MAX_VERB) + 1),
                             mutate_value(0, seed), .wire_type = (unsigned)random_under(seed, 3)};
    } else if (way == 4) {
        to = count;
    } else if (way == 5) {
        step.verb = 1 + random_under(seed, step.verb + 4);
    } else if (way != 1 && way != 3 && step.wire_type == BYTES) {
        mutate(&inner, step.bytes, seed);
        step.bytes = cursor_over(inner.data, inner.size);
    } else {
        step.value = way == 3 ? step.value : mutate_value(step.value, seed);
    }
    for (size_t i = 0; i < count; i++) {
        if (i == to)
            add_step(out, &step);
        if (i != from || keeps_old)
            add_step(out, &steps[i]);
    }
    buffer_free(&inner);
    buffer_free(&list);
}

size_t script_mutate(uint8_t *bytes, size_t size, size_t most, unsigned seed)
{
    struct buffer out = {0};

    mutate(&out, cursor_over(bytes, size), &(uint64_t){spread_seed(seed)});
    if (out.size && out.size <= most)
        memcpy(bytes, out.data, size = out.size);
    buffer_free(&out);
    return size;
}
