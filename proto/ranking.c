/* A profile's functions, the hottest first. */
#include "proto/ranking.h"

#include <inttypes.h>

#include "core/util.h"

#define MAX_MERE_CALLERS 5

static int order_functions(const void *left, const void *right)
{
    const struct ranked_function *a = left;
    const struct ranked_function *b = right;

    if (a->self.time != b->self.time)
        return COMPARE(b->self.time, a->self.time);
    if (a->total != b->total)
        return COMPARE(b->total, a->total);
    return a->depth != b->depth ? COMPARE(b->depth, a->depth)
                                : strcmp(a->frame->name, b->frame->name);
}

void ranking_make(struct buffer *ranking, const struct profile *profile)
{
    size_t count = BUFFER_COUNT(&profile->frames, struct frame);
    struct ranked_function *functions = buffer_extend(ranking, count * sizeof *functions);

    if (!functions)
        return;
    for (uint32_t i = 0; i < count; i++)
        functions[i] =
            (struct ranked_function){.frame = profile_frame(profile, i), .last_row = SIZE_MAX};
    for (size_t i = 0; i < profile_row_count(profile); i++) {
        const struct profile_row *row = profile_row(profile, i);
        const struct profile_stack *stack = profile_stack(profile, row->stack);

        weight_add(&functions[profile_leaf_function(profile, row->stack)].self, row->weight);
        for (uint32_t j = 0; j < stack->depth; j++) {
            struct ranked_function *function = &functions[stack->frames[j]];

            function->total += function->last_row == i ? 0 : row->weight.time;
            function->depth = MAX(function->depth, j);
            function->last_row = i;
        }
    }
    buffer_sort(ranking, sizeof *functions, order_functions);
    while (count && !functions[count - 1].total)
        count--;
    ranking->size = count * sizeof *functions;
}

/* They come by their total, as no type has a weight of its own. */
static void write_types(struct buffer *out, const struct profile *profile,
                        const struct buffer *ranking, size_t lines)
{
    double whole = (double)MAX(profile_total(profile).time, 1);
    size_t written = 0;

    for (size_t i = 0; i < BUFFER_COUNT(ranking, struct ranked_function) && written < lines; i++) {
        const struct ranked_function *type = &BUFFER_ITEMS(ranking, struct ranked_function)[i];

        if (type->frame->kind != FRAME_TYPE)
            continue;
        if (!written++)
            buffer_printf(out, "\n%6s %8s  TYPE\n", "TOTAL%", "TOTAL");
        buffer_printf(out, "%5.1f%% %8s  %s\n", 100 * (double)type->total / whole,
                      counted_write(&profile->counted, type->total).text, type->frame->name);
    }
}

void ranking_write(struct buffer *out, const struct profile *profile, size_t lines)
{
    double whole = (double)MAX(profile_total(profile).time, 1);
    struct buffer ranking = {0};
    bool has_samples = profile_total(profile).samples || !counted_is_set(&profile->counted);
    size_t callers = 0;

    ranking_make(&ranking, profile);
    buffer_printf(out, "%6s %8s %6s %8s%s  FUNCTION\n", "SELF%", "SELF", "TOTAL%", "TOTAL",
                  has_samples ? "   SAMPLES" : "");
    for (size_t i = 0; i < MIN(lines, BUFFER_COUNT(&ranking, struct ranked_function)); i++) {
        const struct ranked_function *function = &BUFFER_ITEMS(&ranking, struct ranked_function)[i];

        if (function->frame->kind == FRAME_TYPE)
            continue;
        if (!function->self.time && ++callers > MAX_MERE_CALLERS)
            break;
        buffer_printf(out, "%5.1f%% %8s %5.1f%% %8s", 100 * (double)function->self.time / whole,
                      counted_write(&profile->counted, function->self.time).text,
                      100 * (double)function->total / whole,
                      counted_write(&profile->counted, function->total).text);
        if (has_samples)
            buffer_printf(out, " %9" PRIu64, function->self.samples);
        buffer_printf(out, "  %s%s\n", function->frame->name,
                      function->frame->kind == FRAME_KERNEL ? FRAME_KERNEL_SUFFIX : "");
    }
    write_types(out, profile, &ranking, lines);
    out->failed |= ranking.failed;
    buffer_free(&ranking);
}
