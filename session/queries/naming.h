/* Turns a stack of addresses into frames, by the code that was there at its time. */
#ifndef SESSION_QUERIES_NAMING_H
#define SESSION_QUERIES_NAMING_H

#include "core/arena.h"
#include "session/history/codemap.h"
#include "session/history/stacks.h"

/* Writes an address within each of the stack's functions, leaf first, and returns how many. A
 * method that was entered by on-stack replacement appears once. `addresses` has room for its depth.
 */
uint32_t naming_resolve(struct codemap *code, const struct stack *stack, int64_t time,
                        uint64_t *addresses);

/* Writes its frames, root first, and returns how many: at least one, and at most EVENT_MAX_DEPTH.
 * With `lines`, a frame is a line of source where that is known, and its text is in that arena. */
uint32_t naming_name(struct codemap *code, const struct stack *stack, int64_t time,
                     struct arena *lines, struct frame *frames);

#endif
