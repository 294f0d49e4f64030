/* What the readers of all formats share. */
#include "bridge/input/reading.h"

void reading_settle(struct reading *reading)
{
    while (hub_step(reading->hub, INPUT_AFTERWARDS))
        continue;
}

bool reading_pass(struct reading *reading, size_t limit,
                  bool (*take)(void *context, struct cursor *bytes, struct error *error),
                  void *context, size_t *left, struct error *error)
{
    struct inflow *inflow = reading->input->inflow;
    struct buffer *bytes = &reading->bytes;
    bool rewinds = inflow_can_rewind(inflow);
    size_t taken = 0;

    if (reading->passed && rewinds) {
        inflow_rewind(inflow);
        bytes->size = 0;
    }
    reading->passed = true;
    for (;;) {
        struct cursor rest = cursor_over(bytes->data, bytes->size);

        cursor_skip(&rest, taken);
        *left = cursor_left(&rest);
        if (*left && !take(context, &rest, error))
            return false;
        if (cursor_left(&rest) < *left) {
            taken = bytes->size - cursor_left(&rest);
            continue;
        }
        if (rewinds) {
            buffer_consume(bytes, taken);
            taken = 0;
        }
        if (bytes->size > limit)
            return error_set(error, ERROR_LIMIT,
                             rewinds ? "a part of it has more than %zu MB"
                                     : "it has more than %zu MB; save it, and give the file",
                             limit / MIB);
        if (!inflow_read(inflow, bytes))
            return inflow_check(inflow, error);
    }
}
