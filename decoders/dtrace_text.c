/* Reads what DTrace prints of an aggregation by stack(), ustack() or jstack().
 *
 * An entry is its other keys, if any, on one line; then its frames, leaf first and indented
 * further; then its count. A blank line parts a kernel's frames from a user's, so only a count ends
 * it. */
#include "decoders/stack_text.h"

#include <inttypes.h>

#include "decoders/demangle.h"

/* DTrace's columns. A count, or a key of 64 bits, is wider. */
#define FRAME_INDENTATION 14
#define SMALL_KEY_WIDTH 9

/* So many counts in rising order are not so by chance. */
#define SORTED_RUN 8

struct dtrace {
    char title[64];      /* the name of the event, or "" for "samples" */
    uint32_t key;        /* the site of the entry's other keys, or 0 */
    uint64_t first_line; /* of the entry under way, or 0 */
    bool may_be_count; /* its keys are one number, which is a count unless frames follow at once */
    uint64_t number;

    uint64_t last_count;
    uint64_t run; /* how many counts have come without a fall */
    bool warned;
};

static size_t indentation(struct excerpt line)
{
    return excerpt_begins(line, "\t") ? FRAME_INDENTATION
                                      : (size_t)(excerpt_trim(line).at - line.at);
}

static bool is_address(struct excerpt text, uint64_t *address)
{
    return excerpt_begins(text, "0x") && excerpt_read_hex(text, address);
}

/* A runtime's helper may print anything as a frame, and then only the indentation tells. */
static bool is_plainly_a_frame(struct excerpt text)
{
    uint64_t address;

    return excerpt_find(text, "`") || is_address(text, &address);
}

/* What dtrace says of itself, and the probe that printed: "  0  64091   :tick-60s". */
static bool is_heading(struct excerpt text)
{
    uint64_t cpu;
    uint64_t probe;

    if (excerpt_begins(text, "dtrace: ") || excerpt_is(text, "^C") ||
        (excerpt_begins(text, "CPU ") && excerpt_ends(text, "FUNCTION:NAME")))
        return true;
    return excerpt_read_decimal(excerpt_take_word(&text), &cpu) &&
           excerpt_read_decimal(excerpt_take_word(&text), &probe) && excerpt_find(text, ":");
}

static unsigned score(struct excerpt line)
{
    struct excerpt text = excerpt_trim(line);
    struct excerpt rest = text;
    uint64_t count;

    if (excerpt_read_decimal(text, &count))
        return excerpt_is_indented(line) ? 4 : 1;
    if (is_heading(text))
        return 2;
    if (excerpt_read_decimal(excerpt_take_last_word(&rest), &count))
        return 0;
    return is_plainly_a_frame(text) ? 2 : indentation(line) == FRAME_INDENTATION;
}

static bool is_kernel(struct excerpt module)
{
    return excerpt_is(module, "unix") || excerpt_is(module, "genunix") ||
           excerpt_is(module, "kernel") || excerpt_begins(module, "kernel.") ||
           excerpt_is(module, "mach_kernel") || excerpt_is(module, "vmlinux") ||
           excerpt_ends(module, ".ko");
}

/* module`function+0x1c, module`0x7fff2c, 0x7fff2c, or a helper's own words. */
static uint32_t add_site(struct import *import, struct excerpt text)
{
    const char *tick = excerpt_find(text, "`");
    struct import_frame frame = {.name = text, .kind = FRAME_MANAGED};
    char symbol[DEMANGLE_MAX_SYMBOL];
    char name[EVENT_MAX_NAME];

    if (tick) {
        frame.module = (struct excerpt){text.at, tick};
        frame.name = excerpt_without_offset((struct excerpt){tick + 1, text.end});
        frame.kind = is_kernel(frame.module) ? FRAME_KERNEL : FRAME_NATIVE;
    }
    if (is_address(frame.name, &frame.address)) {
        frame.name = (struct excerpt){0};
    } else if (tick && excerpt_begins(frame.name, "_Z")) {
        demangle(name, sizeof name, excerpt_clean(frame.name, symbol, sizeof symbol));
        frame.name = excerpt_of(name);
    }
    return import_add_site(import, &frame);
}

/* A driver's name does not say that it is in the kernel, but being called from there does. */
static void mark_drivers(struct import *import)
{
    bool in_kernel = false;

    for (uint32_t i = import->depth; i-- > 0;) {
        if (!import->stack[i])
            continue;

        struct frame function = import_site(import, import->stack[i])->site.function;
        if (in_kernel && function.kind == FRAME_NATIVE)
            import->stack[i] = import_add_site(
                import, &(struct import_frame){.name = excerpt_of(function.name),
                                               .module = excerpt_of(function.module),
                                               .kind = FRAME_KERNEL});
        in_kernel |= function.kind == FRAME_KERNEL;
    }
}

/* Keys are padded into columns. */
static uint32_t add_keys(struct import *import, struct excerpt text)
{
    struct buffer name = {0};

    for (struct excerpt word; excerpt_size(word = excerpt_take_word(&text));) {
        buffer_append(&name, " ", name.size > 0);
        buffer_append(&name, word.at, excerpt_size(word));
    }

    uint32_t site = import_add_site(
        import, &(struct import_frame){.name = excerpt_of(buffer_borrow_text(&name)),
                                       .kind = FRAME_MARKER});
    buffer_free(&name);
    return site;
}

/* An aggregation is printed in rising order, and nothing else marks where the next one begins. */
static void check_order(struct dtrace *dtrace, struct import *import, uint64_t count)
{
    if (count < dtrace->last_count && dtrace->run >= SORTED_RUN && !dtrace->warned) {
        dtrace->warned = true;
        buffer_printf(&import->warnings,
                      "another aggregation seems to begin at line %" PRIu64
                      ", and was added to the "
                      "first; if it counts something else, print a title such as 'reads:' above "
                      "each\n",
                      dtrace->first_line);
    }
    dtrace->run = count < dtrace->last_count ? 1 : dtrace->run + 1;
    dtrace->last_count = count;
}

static void drop_entry(struct dtrace *dtrace, struct import *import)
{
    import_drop_stack(import);
    dtrace->key = 0;
    dtrace->first_line = 0;
    dtrace->may_be_count = false;
}

static bool end_entry(struct dtrace *dtrace, struct import *import, uint64_t count)
{
    const char *event = dtrace->title[0] ? dtrace->title : "samples";
    bool fits = true;

    if (import_offer(import, excerpt_of(event))) {
        if (!import->weight)
            import->counted = counted_make(event, "count");
        check_order(dtrace, import, count);
        mark_drivers(import);
        if (dtrace->key)
            import_push(import, dtrace->key);
        fits = import_emit(import, (struct import_sample){.weight = count});
    }
    drop_entry(dtrace, import);
    return fits;
}

/* Keys with neither frames nor a count are of an aggregation that has no stacks. */
static void end_bare_keys(struct dtrace *dtrace, struct import *import)
{
    uint64_t line = dtrace->first_line;
    const char *keys = import_site(import, dtrace->key)->site.function.name;

    dtrace->key = 0;
    if (!dtrace->may_be_count || !end_entry(dtrace, import, dtrace->number))
        bad_lines_add(&import->bad_lines, line, excerpt_of(keys));
    drop_entry(dtrace, import);
}

/* Before an entry: a title, or its keys. */
static bool take_opening(struct dtrace *dtrace, struct import *import, struct excerpt line)
{
    if (dtrace->key)
        end_bare_keys(dtrace, import);
    dtrace->may_be_count = excerpt_read_decimal(excerpt_trim(line), &dtrace->number) &&
                           excerpt_size(line) != SMALL_KEY_WIDTH;
    if (excerpt_is_indented(line) || dtrace->may_be_count) {
        dtrace->key = add_keys(import, line);
        dtrace->first_line = import->line;
        return true;
    }
    if (!excerpt_ends(line, ":"))
        return false;
    excerpt_clean((struct excerpt){line.at, line.end - 1}, dtrace->title, sizeof dtrace->title);
    return true;
}

static bool read_line(void *state, struct import *import, struct excerpt line)
{
    struct dtrace *dtrace = state;
    struct excerpt text = excerpt_trim(line);
    uint64_t count;

    bool is_space = text.at == text.end || is_heading(text);
    bool is_count = excerpt_read_decimal(text, &count);
    if (dtrace->key && dtrace->may_be_count && (is_space || is_count))
        end_bare_keys(dtrace, import);
    if (is_space)
        return true;
    if (is_count && dtrace->first_line)
        return end_entry(dtrace, import, count);

    bool is_plain = is_plainly_a_frame(text);
    bool is_numeric = !is_plain && (*text.at == '-' || (*text.at >= '0' && *text.at <= '9'));
    if (!is_plain && !import->depth && (is_numeric || indentation(line) != FRAME_INDENTATION))
        return take_opening(dtrace, import, line);

    /* It stands where the count should, and these frames must not be joined to the next ones. */
    if (is_numeric)
        drop_entry(dtrace, import);
    if (is_numeric || (!is_plain && !excerpt_is_indented(line)))
        return false;
    if (!dtrace->first_line)
        dtrace->first_line = import->line;
    dtrace->may_be_count = false;
    import_push(import, import_find_site(import, text, add_site));
    return true;
}

static void finish(void *state, struct import *import)
{
    struct dtrace *dtrace = state;

    if (dtrace->key && !import->depth)
        end_bare_keys(dtrace, import);
    if (dtrace->first_line)
        buffer_printf(&import->warnings,
                      "the stack from line %" PRIu64 " on has no count, and is left out\n",
                      dtrace->first_line);
}

const struct stack_text dtrace_text = {"dtrace", score, sizeof(struct dtrace), read_line, finish,
                                       NULL,     NULL};
