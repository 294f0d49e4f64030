/* Packs symbols into runs. Each symbol is:
 *
 *     a byte:    how much of the last name it repeats, or FIRST if it begins a run
 *     a varint:  the distance from the last address
 *     a varint:  the length of the rest of its name, which follows */
#include "session/names/symbol_runs.h"

#include "core/util.h"
#include "core/varint.h"

#define RUN_LENGTH 32
#define FIRST UINT8_MAX

/* A kernel fills about this much. A smaller block would be copied each time that it grew. */
#define FIRST_ROOM MIB

struct run {
    uint64_t address;
    uint32_t offset;
    uint32_t owner;
};

static size_t run_count(const struct symbol_runs *list)
{
    return list->runs.failed || list->bytes.failed ? 0 : BUFFER_COUNT(&list->runs, struct run);
}

static const struct run *run_at(const struct symbol_runs *list, size_t index)
{
    return &BUFFER_ITEMS(&list->runs, struct run)[index];
}

static size_t repeated_of(const struct listed_symbol *last, const char *name, size_t length)
{
    size_t most = MIN(MIN(last->length, length), FIRST - 1);
    size_t repeated = 0;

    while (repeated < most && name[repeated] == last->name[repeated])
        repeated++;
    return repeated;
}

void symbol_runs_add(struct symbol_runs *list, uint64_t address, uint32_t owner,
                     struct excerpt name)
{
    struct listed_symbol *last = &list->last;
    size_t length = MIN(excerpt_size(name), sizeof last->name - 1);
    bool in_order = !owner && !last->owner && address >= last->address;
    bool begins = !in_order || list->in_last_run % RUN_LENGTH == 0;
    size_t repeated = begins ? 0 : repeated_of(last, name.at, length);

    if (!list->bytes.size)
        (void)buffer_reserve(&list->bytes, FIRST_ROOM);
    if (begins) {
        struct run run = {address, (uint32_t)list->bytes.size, owner};

        (void)BUFFER_PUSH(&list->runs, run);
        list->in_last_run = 0;
    }
    buffer_append_byte(&list->bytes, begins ? FIRST : (uint8_t)repeated);
    varint_append(&list->bytes, begins ? 0 : address - last->address);
    varint_append(&list->bytes, length - repeated);

    /* For so few bytes, two copies would take most of the time. */
    char *rest = buffer_extend(&list->bytes, length - repeated);
    for (size_t i = repeated; rest && i < length; i++)
        *rest++ = last->name[i] = name.at[i];
    last->address = address;
    last->owner = owner;
    last->length = length;
    list->in_last_run++;
    list->unordered |= !in_order;
}

static int by_address(const void *left, const void *right)
{
    const struct run *a = left;
    const struct run *b = right;

    return a->address != b->address ? COMPARE(a->address, b->address)
                                    : COMPARE(a->offset, b->offset);
}

void symbol_runs_finish(struct symbol_runs *list)
{
    if (!run_count(list))
        symbol_runs_free(list);
    if (list->unordered)
        buffer_sort(&list->runs, sizeof(struct run), by_address);
    buffer_trim(&list->runs);
    buffer_trim(&list->bytes);
}

void symbol_runs_free(struct symbol_runs *list)
{
    buffer_free(&list->runs);
    buffer_free(&list->bytes);
}

bool symbol_runs_surround(const struct symbol_runs *list, uint64_t address)
{
    return run_count(list) && !list->unordered && address >= run_at(list, 0)->address &&
           address < list->last.address;
}

static size_t count_up_to(const struct symbol_runs *list, uint64_t address)
{
    size_t low = 0;

    for (size_t high = run_count(list); low < high;) {
        size_t middle = low + (high - low) / 2;

        if (run_at(list, middle)->address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void symbol_walk_begin(struct symbol_walk *walk, const struct symbol_runs *list, uint64_t address)
{
    size_t count = count_up_to(list, address);
    size_t first = count ? count - 1 : 0;

    /* The first symbol of a run may have aliases in those before it. */
    while (first && run_at(list, first)->address == run_at(list, count - 1)->address)
        first--;
    walk->list = list;
    walk->next_run = first;
    walk->rest = (struct cursor){0};
}

const struct listed_symbol *symbol_walk_next(struct symbol_walk *walk)
{
    const struct buffer *bytes = &walk->list->bytes;
    struct listed_symbol *symbol = &walk->symbol;
    size_t repeated = cursor_left(&walk->rest) ? *walk->rest.at++ : FIRST;

    if (repeated == FIRST) {
        if (walk->next_run >= run_count(walk->list))
            return NULL;

        const struct run *run = run_at(walk->list, walk->next_run++);
        walk->rest = cursor_over(bytes->data + run->offset + 1, bytes->size - run->offset - 1);
        symbol->address = run->address;
        symbol->owner = run->owner;
        repeated = 0;
    }
    symbol->address += cursor_varint(&walk->rest);
    symbol->length = repeated + cursor_varint(&walk->rest);
    cursor_copy(&walk->rest, symbol->name + repeated, symbol->length - repeated);
    symbol->name[symbol->length] = '\0';
    return symbol;
}
