/* Tells one process's session the names of the code that was sampled. */
#include "session/names/namer.h"

#include <stdlib.h>

#include "core/clock.h"
#include "core/heap.h"
#include "core/query.h"
#include "core/util.h"

#define MAX_DOUBTS 16384
#define MAX_RETRACTIONS 1024
#define MAX_TOLD_MAPPINGS 8192

/* Far longer than a sample takes to reach us. */
#define PRUNING_INTERVAL (5 * SECOND)

/* A file that has grown this long after a sample, and does not name it, is not merely lagging. */
#define LONGEST_LAG SECOND

/* So much before a sample is still its time. Tellings that must keep their order fit in it. */
#define LEEWAY MICROSECOND

/* A gap between two symbols may be most of a huge file, and is told in blocks. */
#define NATIVE_BLOCK (16 * MIB)

/* Stands for every frame that is no code. One before it is no code either. */
#define NOT_CODE 1

#define NATIVE_SERIAL UINT64_MAX

/* A doubt's value is the time of a sample at its address, or this. */
#define GIVEN_UP UINT64_MAX

struct told {
    uint64_t serial;
    int64_t since;
};

/* What was told of a range was gone before `time`. */
struct retraction {
    uint64_t start;
    uint64_t end;
    int64_t time;
};

static void begin_epoch(struct namer *namer)
{
    namer->epoch = hash_bytes(&namer->sources->epochs, sizeof namer->sources->epochs, 0);
    namer->sources->epochs++;
}

void namer_init(struct namer *namer, struct name_sources *sources, const struct process *process,
                struct event_batch *out)
{
    *namer = (struct namer){.sources = sources,
                            .process = process,
                            .runtime = runtime_native(),
                            .out = out,
                            .root = -1,
                            .jit.pool = &sources->files,
                            .nameless_since = TIME_LATEST};
    begin_epoch(namer);
}

void namer_free(struct namer *namer)
{
    layout_free(&namer->layout);
    jit_channel_free(&namer->jit);
    ranges_free(&namer->told, free);
    table_free(&namer->told_mappings);
    table_free(&namer->doubts);
    buffer_free(&namer->retractions);
}

static void tell_gone(struct namer *namer, struct retraction gone)
{
    batch_add(namer->out, &(struct event){EVENT_CODE, 0, gone.time - 1,
                                          .code = {.start = gone.start,
                                                   .size = gone.end - gone.start,
                                                   .name = "[unknown]",
                                                   .kind = FRAME_UNKNOWN,
                                                   .change = CODE_UNLOADED}});
}

/* Tells that the code in a range was gone before `time`, or as soon after as can be. Returns the
 * time from which other code may be there. */
static int64_t retract(struct namer *namer, uint64_t start, uint64_t end, int64_t time)
{
    int64_t latest = time;

    for (const struct range *range; (range = ranges_first(&namer->told, start, end));) {
        struct told *told = range->value;
        struct retraction gone = {range->start, range->end, MAX(time, told->since + 2)};

        latest = MAX(latest, gone.time);
        tell_gone(namer, gone);
        if (namer->retractions.size == MAX_RETRACTIONS * sizeof gone)
            buffer_consume(&namer->retractions, namer->retractions.size / 2);
        BUFFER_PUSH(&namer->retractions, gone);
        begin_epoch(namer);
        ranges_remove(&namer->told, range->start);
        free(told);
    }
    return latest;
}

/* Code may be told long after it was loaded. What it replaced may have been retracted in between,
 * and that must not end it too. Returns the last time at which it was told. */
static int64_t outlast_retractions(struct namer *namer, struct event loaded)
{
    uint64_t start = loaded.code.start;
    uint64_t end = start + loaded.code.size;
    int64_t first = loaded.time;
    int64_t last = first;

    for (size_t i = 0; i < BUFFER_COUNT(&namer->retractions, struct retraction); i++) {
        struct retraction *gone = &BUFFER_ITEMS(&namer->retractions, struct retraction)[i];

        if (gone->time <= first || gone->start >= end || gone->end <= start)
            continue;
        /* This code may itself prove to have been replaced by then, so its heir must follow it. */
        *gone = (struct retraction){MIN(gone->start, start), MAX(gone->end, end), gone->time + 2};
        /* Or else a code map would take the second for a mere repetition. */
        tell_gone(namer, (struct retraction){start, end, gone->time});
        loaded.time = gone->time;
        batch_add(namer->out, &loaded);
        last = MAX(last, loaded.time);
    }
    return last;
}

static void tell(struct namer *namer, const struct event_code *code, uint64_t serial, int64_t time)
{
    struct range range = {code->start, code->start + code->size, heap_malloc(sizeof(struct told))};
    struct event event = {EVENT_CODE, 0, time, .code = *code};

    (void)retract(namer, range.start, range.end, time);
    if (!range.value || !ranges_insert(&namer->told, range)) {
        free(range.value);
        return;
    }
    event.code.change = CODE_LOADED;
    batch_add(namer->out, &event);
    *(struct told *)range.value = (struct told){serial, outlast_retractions(namer, event)};
}

static bool was_told(const struct namer *namer, uint64_t address, uint64_t serial)
{
    const struct range *range = ranges_find(&namer->told, address);

    return range && ((const struct told *)range->value)->serial == serial;
}

void namer_add_region(struct namer *namer, const struct region *region, bool is_new, int64_t time)
{
    size_t before = namer->layout.ranges.count;

    if (layout_add(&namer->layout, region, is_new))
        (void)retract(namer, region->start, region->start + region->size, time);
    if (namer->layout.ranges.count != before || region_is_file(region))
        begin_epoch(namer);
}

void namer_forget_regions(struct namer *namer, int64_t time)
{
    layout_free(&namer->layout);
    (void)retract(namer, 0, UINT64_MAX, time);
    begin_epoch(namer);
}

static void retract_pruned(struct namer *namer, const struct ranges *usable, int64_t now)
{
    uint64_t address = 0;

    for (const struct range *range; (range = ranges_first(&namer->told, address, UINT64_MAX));) {
        struct jit_code code;

        address = range->end;
        if (((const struct told *)range->value)->serial != NATIVE_SERIAL &&
            !ranges_first(usable, range->start, address) &&
            !jit_channel_find(&namer->jit, range->start, &code))
            (void)retract(namer, range->start, address, now);
    }
}

void namer_prune(struct namer *namer, int64_t now)
{
    for (enum jit_slot slot = 0; slot < JIT_SLOT_COUNT && now >= namer->next_pruning; slot++) {
        struct jit_file *file = namer->jit.files[slot];
        struct ranges usable = {0};

        if (!file || !jit_file_wants_pruning(file))
            continue;
        if (regions_read_usable(namer->process, &namer->layout.ranges, &usable)) {
            jit_file_prune(file, &usable);
            retract_pruned(namer, &usable, now);
        }
        ranges_free(&usable, NULL);
        namer->next_pruning = now + PRUNING_INTERVAL;
    }
}

static void tell_compiled(struct namer *namer, uint64_t address, const struct jit_code *found,
                          int64_t time)
{
    const struct range *told = ranges_find(&namer->told, address);
    struct event_code code = found->code;
    struct jit_name name;

    /* Code that has moved may keep its serial. */
    bool again = was_told(namer, address, found->serial) && told->start == code.start;
    if (again && (found->loaded != TIME_EARLIEST || time >= ((struct told *)told->value)->since))
        return;

    namer->runtime->tidy(code.name, &name);
    code.name = name.name;
    code.kind = name.kind;
    if (name.file[0])
        code.place = (struct place){name.file, name.line};
    code.change = CODE_LOADED;
    /* A map has no times, so code is told from a sample's. A doubt may be about an earlier one. */
    if (again)
        batch_add(namer->out, &(struct event){EVENT_CODE, 0, time, .code = code});
    else
        tell(namer, &code, found->serial, found->loaded == TIME_EARLIEST ? time : found->loaded);
}

/* `symbol` is cut to lie `within`, and clear of what a JIT's file has named. */
static void tell_native(struct namer *namer, uint64_t address, const struct native_symbol *symbol,
                        struct range within, const char *module, enum frame_kind kind, int64_t time)
{
    uint64_t block = address & ~(uint64_t)(NATIVE_BLOCK - 1);
    uint64_t start = MAX(MAX(symbol->start, within.start), block);
    uint64_t last =
        MIN(MIN(symbol->start + (symbol->size - 1), within.end - 1), block + (NATIVE_BLOCK - 1));
    struct event_module owner = {hash_text(module, 0), module};
    struct buffer label = {0};

    time = retract(namer, address, address + 1, time);
    if (start > address || ranges_first(&namer->told, start, address))
        start = address;

    const struct range *next = ranges_first(&namer->told, address, last + 1);
    last = MAX(next ? next->start - 1 : last, address);
    buffer_printf(&label, module[0] == '[' ? "%s" : "[%s]", module);
    batch_add(namer->out, &(struct event){EVENT_MODULE, 0, time, .module = owner});
    tell(namer,
         &(struct event_code){.start = start,
                              .size = last + 1 - start,
                              .module = owner.id,
                              .name = symbol->name[0] ? symbol->name : buffer_borrow_text(&label),
                              .role = kind != FRAME_KERNEL && namer->runtime->is_plumbing &&
                                              namer->runtime->is_plumbing(symbol->name)
                                          ? ROLE_SAFEPOINT
                                          : ROLE_PLAIN,
                              .kind = symbol->name[0] ? kind : FRAME_UNKNOWN},
         NATIVE_SERIAL, time);
    buffer_free(&label);
}

static void name_in_binary(struct namer *namer, uint64_t address, const struct range *range,
                           int64_t time)
{
    const struct mapped *mapped = range->value;
    uint64_t bias = mapped->region.start - mapped->region.offset;
    struct native_symbol symbol;
    char module[QUERY_MAX_TEXT];

    binary_find(mapped->binary, address - bias, &symbol);
    /* A gap may reach beyond what was mapped, and so beyond the address space. */
    uint64_t before = MIN(address - bias - symbol.start, address - range->start);
    symbol.size = before + MIN(symbol.size - (address - bias - symbol.start), range->end - address);
    symbol.start = address - before;
    region_write_name(&mapped->region, module, sizeof module);
    tell_native(namer, address, &symbol, *range, module, namer->runtime->native_kind(symbol.name),
                time);
}

static void name_in_kernel(struct namer *namer, uint64_t address, int64_t time)
{
    struct native_symbol symbol;

    kernel_symbols_find(namer->sources->kernel, address, &symbol);
    tell_native(namer, address, &symbol, (struct range){.end = UINT64_MAX}, "kernel", FRAME_KERNEL,
                time);
}

/* So that a frame with no name still says which file it is in. */
static void tell_mapping(struct namer *namer, const struct range *range, int64_t time)
{
    const struct region *region = &((const struct mapped *)range->value)->region;
    uint64_t key = hash_bytes((uint64_t[]){range->start, region->inode}, 16, 0);
    char name[QUERY_MAX_TEXT];

    if (table_get(&namer->told_mappings, key) || namer->told_mappings.count == MAX_TOLD_MAPPINGS ||
        !table_put(&namer->told_mappings, key, 1))
        return;
    region_write_name(region, name, sizeof name);
    batch_add(namer->out,
              &(struct event){EVENT_MAPPING, 0, time,
                              .mapping = {range->start, range->end - range->start, name}});
}

static bool doubt(struct namer *namer, uint64_t address, int64_t time)
{
    return namer->doubts.count < MAX_DOUBTS && table_put(&namer->doubts, address, (uint64_t)time);
}

static void take_nameless(struct namer *namer, uint64_t address, const struct range *range,
                          int64_t time)
{
    bool in_file = ((const struct mapped *)range->value)->is_file;

    (void)retract(namer, address, address + 1, time - LEEWAY);
    if (in_file)
        tell_mapping(namer, range, time);

    /* A map's code is told from the first sample, and a jitdump's must be loaded by the last. */
    bool counts = namer->jit.files[JIT_OWN_DUMP] || !table_get(&namer->doubts, address);
    if (!namer->elsewhere && counts && doubt(namer, address, time) && !in_file)
        namer->nameless_since = MIN(namer->nameless_since, time);
}

static uint64_t *settled_slot(const struct namer *namer, uint64_t address)
{
    return &namer->sources->settled[((address ^ namer->epoch) * 0x9e3779b97f4a7c15u >> 40) %
                                    NAME_SOURCES_CACHE];
}

/* False if the address is no code. */
static bool take_address(struct namer *namer, uint64_t address, bool in_kernel, int64_t time)
{
    struct jit_code found;

    if (*settled_slot(namer, address) == (address ^ namer->epoch))
        return true;
    if (!in_kernel && !namer->elsewhere && jit_channel_find(&namer->jit, address, &found)) {
        tell_compiled(namer, address, &found, time);
        if (found.loaded != TIME_EARLIEST)
            (void)doubt(namer, address, time);
        else
            *settled_slot(namer, address) = address ^ namer->epoch;
        return true;
    }

    const struct range *range = in_kernel ? NULL : ranges_find(&namer->layout.ranges, address);
    if (!in_kernel && !range)
        return false;
    if (range && !mapped_borrow_binary(range->value, &namer->sources->binaries, namer->process,
                                       namer->root)) {
        take_nameless(namer, address, range, time);
        return true;
    }
    if (!was_told(namer, address, NATIVE_SERIAL))
        range ? name_in_binary(namer, address, range, time) : name_in_kernel(namer, address, time);
    *settled_slot(namer, address) = address ^ namer->epoch;
    return true;
}

void namer_advance(struct namer *namer, int64_t time)
{
    jit_channel_advance(&namer->jit, time);

    struct jit_status status = jit_channel_status(&namer->jit);
    if (status.version != namer->version || status.behind)
        begin_epoch(namer);
    namer->version = status.version;
}

void namer_take(struct namer *namer, struct perf_stack *stack, int64_t time)
{
    uint32_t kept = 0;

    /* A return address of 0 is how a thread's first frame ends the chain. */
    while (stack->depth > stack->kernel_depth + 1 && !stack->frames[stack->depth - 1])
        stack->depth--;
    for (uint32_t i = 0; i < stack->depth; i++) {
        uint64_t address = event_plain_frame(stack->frames[i]) - (i > 0);

        if (take_address(namer, address, i < stack->kernel_depth, time))
            stack->frames[kept++] = stack->frames[i];
        else if (!kept || stack->frames[kept - 1] != NOT_CODE)
            stack->frames[kept++] = NOT_CODE;
    }
    namer->lost |= kept > stack->kernel_depth && stack->frames[stack->kernel_depth] == NOT_CODE;
    stack->depth = kept;
}

size_t namer_review(struct namer *namer, int64_t now)
{
    namer_advance(namer, now);

    struct jit_status status = jit_channel_status(&namer->jit);
    struct table remaining = {0};
    size_t position = 0;
    size_t named = 0;

    if (status.behind || status.version == namer->reviewed)
        return 0;
    namer->reviewed = status.version;
    for (const struct table_slot *slot; (slot = table_next(&namer->doubts, &position));) {
        int64_t time = (int64_t)slot->value;
        struct jit_code found;
        bool known = jit_channel_find(&namer->jit, slot->key, &found);
        bool open = slot->value != GIVEN_UP;

        if (open && known && found.loaded <= time) {
            tell_compiled(namer, slot->key, &found, time);
            named++;
        }
        /* A jitdump says how far it has got. */
        if (status.newest != TIME_EARLIEST ? status.newest < time
                                           : !known && (!open || now - time < LONGEST_LAG))
            (void)table_put(&remaining, slot->key, slot->value);
    }
    table_free(&namer->doubts);
    namer->doubts = remaining;
    return named;
}

void namer_give_up(struct namer *namer, int64_t time)
{
    size_t position = 0;

    namer->nameless_since = TIME_LATEST;
    for (struct table_slot *slot; (slot = table_next(&namer->doubts, &position));) {
        if (slot->value == GIVEN_UP || (int64_t)slot->value <= time)
            slot->value = GIVEN_UP;
        else
            namer->nameless_since = MIN(namer->nameless_since, (int64_t)slot->value);
    }
}
