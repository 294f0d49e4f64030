/* Folded stacks: "root;...;leaf COUNT", sorted, with all threads merged. */
#include "proto/format.h"

#include "proto/counts.h"

/* The format has no escape, so a semicolon in a name becomes a colon. Its readers know the
 * kernel's frames by a suffix. */
static void write_frame(struct buffer *out, const struct frame *frame)
{
    const char *name = frame->name;

    for (const char *semicolon; (semicolon = strchr(name, ';')); name = semicolon + 1) {
        buffer_append(out, name, (size_t)(semicolon - name));
        buffer_append_byte(out, ':');
    }
    buffer_append_text(out, name);
    if (frame->kind == FRAME_KERNEL)
        buffer_append_text(out, FRAME_KERNEL_SUFFIX);
}

void folded_write(struct buffer *out, const struct profile *profile,
                  const struct format_options *options)
{
    struct counts counts;

    out->failed |= !counts_make(&counts, profile, options->period);
    for (size_t i = 0; i < counts.stack_count; i++) {
        const struct counted_stack *line = &counts.stacks[i];

        if (!line->count)
            continue;
        for (uint32_t j = 0; j < line->stack->depth; j++) {
            buffer_append(out, ";", j > 0);
            write_frame(out, profile_frame(profile, line->stack->frames[j]));
        }
        buffer_append_byte(out, ' ');
        buffer_append_decimal(out, line->count);
        buffer_append_byte(out, '\n');
    }
    counts_free(&counts);
}
