/* A frame: one named step of a stack. */
#include "core/frame.h"

#include <stdio.h>
#include <string.h>

#include "core/event.h"
#include "core/table.h"
#include "core/text.h"

const char *frame_kind_name(enum frame_kind kind)
{
    static const char *const names[FRAME_KIND_COUNT] = {
        "managed", "unknown", "marker", "await", "interpreted", "native",
        "kernel",  "blocked", "queued", "type",  "paused"};

    return names[kind];
}

struct frame frame_make(const char *name, const char *module, enum frame_kind kind)
{
    /* The module is left out: one method may be compiled into several. */
    return (struct frame){
        .name = name, .module = module, .hash = hash_text(name, kind), .kind = kind};
}

size_t frame_function_length(const struct frame *frame)
{
    size_t length = strlen(frame->name);
    char suffix[EVENT_MAX_NAME];

    if (!frame->place.file || !frame->place.line)
        return length;

    size_t size = (size_t)snprintf(suffix, sizeof suffix, " at %s:%u",
                                   text_base_name(frame->place.file), frame->place.line);
    return size < length && strcmp(frame->name + length - size, suffix) == 0 ? length - size
                                                                             : length;
}

size_t frame_name_length(const char *text)
{
    size_t length = strlen(text);
    size_t suffix = strlen(FRAME_KERNEL_SUFFIX);

    return length > suffix && strcmp(text + length - suffix, FRAME_KERNEL_SUFFIX) == 0
               ? length - suffix
               : length;
}

struct place place_copy(struct arena *arena, struct place place)
{
    return (struct place){place.file && *place.file ? arena_text(arena, place.file) : NULL,
                          place.line};
}
