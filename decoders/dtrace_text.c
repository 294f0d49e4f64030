/* Reads what DTrace prints of an aggregation by stack(), ustack() or jstack().
 *
 * An entry is its other keys, if any, on one line; then its frames, leaf first and indented
 * further; then its count. A blank line parts a kernel's frames from a user's, so only a count ends
 * it. */
#include "decoders/stack_text.h"

#include "decoders/demangle.h"

/* DTrace indents keys by 2, and frames by 14. */
#define DEEPEST_KEY 4

/* So many counts in rising order are not so by chance. */
#define SORTED_RUN 8

struct dtrace {
    char title[64];      /* the name of the event, or "" for "samples" */
    uint32_t key;        /* the site of the entry's other keys, or 0 */
    uint64_t first_line; /* of the entry under way, or 0 */

    uint64_t last_count;
    uint64_t run; /* how many counts have come without a fall */
    bool warned;
};

static size_t indentation(struct excerpt line)
{
    return excerpt_begins(line, "\t") ? 8 : (size_t)(excerpt_trim(line).at - line.at);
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
    uint64_t number;

    if (excerpt_begins(text, "dtrace: ") || excerpt_is(text, "^C") ||
        (excerpt_begins(text, "CPU ") && excerpt_ends(text, "FUNCTION:NAME")))
        return true;
    return excerpt_read_decimal(excerpt_take_word(&text), &number) &&
           excerpt_read_decimal(excerpt_take_word(&text), &number) && excerpt_find(text, ":");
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
    return is_plainly_a_frame(text) ? 2 : indentation(line) == 14;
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

static void push_frame(struct import *import, struct excerpt text)
{
    uint64_t hash = hash_bytes(text.at, excerpt_size(text), 0);
    uint32_t site = import_recall(import, hash);

    if (!site) {
        site = add_site(import, text);
        import_remember(import, hash, site);
    }
    import_push(import, site);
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
                      "another aggregation seems to begin at line %llu, and was added to the "
                      "first; if it counts something else, print a title such as 'reads:' above "
                      "each\n",
                      (unsigned long long)dtrace->first_line);
    }
    dtrace->run = count < dtrace->last_count ? 1 : dtrace->run + 1;
    dtrace->last_count = count;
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
    import_drop_stack(import);
    dtrace->key = 0;
    dtrace->first_line = 0;
    return fits;
}

/* With an empty stack, the count stands on the line of the keys, in a column of its own. A key that
 * is a number does too, and then frames follow. */
static void end_keys_without_stack(struct dtrace *dtrace, struct import *import)
{
    struct excerpt keys = excerpt_of(import_site(import, dtrace->key)->site.function.name);
    uint64_t line = dtrace->first_line;
    uint64_t count;
    struct excerpt whole = keys;

    if (excerpt_read_decimal(excerpt_take_last_word(&keys), &count)) {
        dtrace->key = add_keys(import, keys);
        if (end_entry(dtrace, import, count))
            return;
    }
    bad_lines_add(&import->bad_lines, line, whole);
    dtrace->key = 0;
    dtrace->first_line = 0;
}

static bool read_line(void *state, struct import *import, struct excerpt line)
{
    struct dtrace *dtrace = state;
    struct excerpt text = excerpt_trim(line);
    size_t indented = indentation(line);
    uint64_t count;

    if (text.at == text.end || is_heading(text))
        return true;

    bool is_count = excerpt_read_decimal(text, &count);
    bool is_frame = !is_count && (is_plainly_a_frame(text) || indented > DEEPEST_KEY);
    if (!is_count && !is_frame && dtrace->key && !import->depth)
        end_keys_without_stack(dtrace, import);
    if (!is_count && !is_frame && (dtrace->first_line || (!indented && !excerpt_ends(text, ":"))))
        return false;
    if (!is_count && !is_frame && !indented) {
        excerpt_clean((struct excerpt){text.at, text.end - 1}, dtrace->title, sizeof dtrace->title);
        return true;
    }
    if (!dtrace->first_line)
        dtrace->first_line = import->line;
    if (is_count)
        return end_entry(dtrace, import, count);
    if (is_frame)
        push_frame(import, text);
    else
        dtrace->key = add_keys(import, text);
    return true;
}

static void finish(void *state, struct import *import)
{
    struct dtrace *dtrace = state;

    if (dtrace->key && !import->depth)
        end_keys_without_stack(dtrace, import);
    if (dtrace->first_line)
        buffer_printf(&import->warnings,
                      "the stack from line %llu on has no count, and is left out\n",
                      (unsigned long long)dtrace->first_line);
}

const struct stack_text dtrace_text = {"dtrace", score, sizeof(struct dtrace), read_line, finish};
