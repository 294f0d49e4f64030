/* Reads the runtime's events about allocations, locks, exceptions and pauses. */
#include "decoders/dotnet_counts.h"

#include <math.h>
#include <stdlib.h>

#include "core/heap.h"
#include "core/util.h"
#include "decoders/dotnet_names.h"
#include "decoders/dotnet_records.h"
#include "decoders/nettrace_text.h"

/* .NET 9 and later sample bytes at random, this far apart on average. */
#define SAMPLING_DISTANCE 102400.0

#define SMALL_OBJECT_HEAP 0
#define SUSPENDED_FOR_GC 1
#define SUSPENDED_FOR_GC_PREPARATION 6

/* It keeps a time above zero, which in a table means none. */
#define TIME_BIAS (UINT64_C(1) << 63)

void dotnet_counts_free(struct dotnet_counts *counts)
{
    table_free_pointers(&counts->waits);
    table_free(&counts->suspensions);
}

/* `type` holds EVENT_MAX_NAME bytes. */
static void read_type(struct cursor *payload, char *type)
{
    char raw[DOTNET_MAX_RAW_TYPE];

    nettrace_copy_utf16(payload, raw, sizeof raw);
    dotnet_names_tidy_type(type, EVENT_MAX_NAME, raw[0] ? raw : "?");
}

static bool emit(const struct dotnet_output *output, const struct nettrace_record *record,
                 enum kind kind, const char *type, uint64_t weight)
{
    const struct nettrace_stack *stack = record->stack;
    struct event event = {.type = EVENT_COUNTED, .counted = {.kind = kind, .type = type}};

    event.counted.sample =
        (struct event_sample){.frames = stack->frames,
                              .depth = stack->depth,
                              .truncated = dotnet_is_truncated(stack),
                              .weight = (int64_t)MIN(weight, (uint64_t)EVENT_HEAVIEST)};
    return dotnet_emit(output, record, &event);
}

/* A tick comes with the object that takes a heap past 100 KB since the last one, and tells how far
 * it got. A large object is more likely to bring a tick, and also makes its amount larger, so it
 * would be favoured twice. A tick therefore weighs what the one before it told. The heaps of large
 * and pinned objects are left as they are: there, most ticks are one object. */
bool dotnet_read_allocation_tick(const struct dotnet_output *output, struct nettrace_record *record)
{
    struct cursor *payload = &record->payload;
    struct dotnet_counts *counts = output->counts;
    char type[EVENT_MAX_NAME];

    cursor_skip(payload, 4); /* the amount's low half */

    uint32_t heap = cursor_u32(payload);
    cursor_skip(payload, 2); /* the runtime's instance */

    uint64_t amount = cursor_u64(payload);
    uint64_t weight = amount;
    cursor_skip(payload, output->pointer_size); /* the type's id */
    read_type(payload, type);
    if (payload->failed || counts->samples_allocations)
        return !payload->failed;
    if (heap == SMALL_OBJECT_HEAP) {
        weight = counts->last_tick ? counts->last_tick : amount;
        counts->last_tick = amount;
    }
    return emit(output, record, KIND_ALLOC, type, weight);
}

/* An object weighs its size, divided by the chance that one of its bytes was picked. */
bool dotnet_read_allocation_sample(const struct dotnet_output *output,
                                   struct nettrace_record *record)
{
    struct cursor *payload = &record->payload;
    char type[EVENT_MAX_NAME];

    cursor_skip(payload, 6 + output->pointer_size); /* its heap, the instance and the type's id */
    read_type(payload, type);
    cursor_skip(payload, output->pointer_size); /* its address */

    uint64_t bytes = cursor_u64(payload);
    if (!bytes)
        return false;

    double size = (double)MIN(bytes, (uint64_t)EVENT_HEAVIEST);
    output->counts->samples_allocations = true;
    return emit(output, record, KIND_ALLOC, type,
                (uint64_t)llround(size / -expm1(-size / SAMPLING_DISTANCE)));
}

/* The message is not read: it may hold what a user typed. */
bool dotnet_read_exception(const struct dotnet_output *output, struct nettrace_record *record)
{
    char type[EVENT_MAX_NAME];

    read_type(&record->payload, type);
    return emit(output, record, KIND_EXCEPTION, type, 1);
}

static struct nettrace_stack *take_wait(struct dotnet_counts *counts, uint32_t thread)
{
    struct nettrace_stack *stack = table_get_pointer(&counts->waits, thread);

    if (stack)
        table_remove(&counts->waits, thread);
    return stack;
}

/* Only the start of a wait has a stack, and only its end a length. */
bool dotnet_read_contention_start(const struct dotnet_output *output,
                                  struct nettrace_record *record)
{
    struct table *waits = &output->counts->waits;
    uint32_t depth = MIN(record->stack->depth, DOTNET_MAX_DEPTH);
    size_t size = sizeof(struct nettrace_stack) + depth * sizeof(uint64_t);

    free(take_wait(output->counts, record->thread));

    struct nettrace_stack *copy = waits->count < LIMIT_WAITERS ? heap_malloc(size) : NULL;
    if (copy && table_put_pointer(waits, record->thread, copy)) {
        memcpy(copy, record->stack, size);
        copy->depth = depth;
    } else {
        free(copy);
    }
    return true;
}

bool dotnet_read_contention_stop(const struct dotnet_output *output, struct nettrace_record *record)
{
    struct nettrace_stack *began = take_wait(output->counts, record->thread);
    struct nettrace_record whole = *record;
    double length;

    cursor_skip(&whole.payload, 3); /* its flags and the instance */
    memcpy(&length, &(uint64_t){cursor_u64(&whole.payload)}, sizeof length);
    if (began)
        whole.stack = began;

    bool read = length >= 0 && emit(output, &whole, KIND_CONTENTION, "",
                                    (uint64_t)MIN(length, (double)EVENT_HEAVIEST));
    free(began);
    return read;
}

/* The runtime's own sampler stops all threads too, for another reason. */
bool dotnet_read_suspension(const struct dotnet_output *output, struct nettrace_record *record)
{
    struct table *suspensions = &output->counts->suspensions;
    uint32_t reason = cursor_u32(&record->payload);

    table_remove(suspensions, record->thread);
    if ((reason == SUSPENDED_FOR_GC || reason == SUSPENDED_FOR_GC_PREPARATION) &&
        suspensions->count < LIMIT_WAITERS)
        (void)table_put(suspensions, record->thread, (uint64_t)record->time + TIME_BIAS);
    return !record->payload.failed;
}

bool dotnet_read_restart(const struct dotnet_output *output, struct nettrace_record *record)
{
    uint64_t since = table_get(&output->counts->suspensions, record->thread);

    if (!since)
        return true;
    table_remove(&output->counts->suspensions, record->thread);
    return dotnet_emit(
        output, record,
        &(struct event){.type = EVENT_PAUSE, .pause.since = (int64_t)(since - TIME_BIAS)});
}
