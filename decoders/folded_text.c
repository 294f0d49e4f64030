/* Reads folded stacks: "root;...;leaf COUNT". */
#include "decoders/stack_text.h"

#include <math.h>
#include <stdlib.h>

struct folded {
    double carried; /* what rounding has left over */
    bool had_fraction;
    uint64_t stacks;
    uint64_t with_two_counts;
};

struct count {
    uint64_t whole;
    double fraction;
};

static bool read_count(struct excerpt word, struct count *count)
{
    char text[40];
    char *end;

    *count = (struct count){0};
    if (excerpt_read_decimal(word, &count->whole))
        return true;
    excerpt_clean(word, text, sizeof text);
    if (*text < '0' || *text > '9' || strspn(text, "0123456789.eE+-") != excerpt_size(word))
        return false;

    double value = strtod(text, &end);
    if (*end || value >= 0x1p63)
        return false;
    *count = (struct count){(uint64_t)value, value - floor(value)};
    return true;
}

static unsigned score(struct excerpt line)
{
    struct count count;

    if (!read_count(excerpt_take_last_word(&line), &count) || !excerpt_size(excerpt_trim(line)))
        return 0;
    return excerpt_find(line, ";") ? 4 : 2;
}

/* A private method of JavaScript may be a root, and so may a Ruby singleton's: #<Class:Cart>. */
static bool doubts_comment(struct excerpt line)
{
    return *line.at == '#' && score(line) && !strchr(" \t#;", line.at[1]);
}

/* The bracket that closes the one at `at`, or `at` if there is none within a name's length. */
static const char *find_closing(const char *at, const char *end)
{
    char closing = *at == '(' ? ')' : ']';
    size_t reach = MIN((size_t)(end - at), EVENT_MAX_NAME);

    for (size_t i = 0, depth = 0; i < reach; i++) {
        depth += at[i] == *at;
        if (at[i] == closing && --depth == 0)
            return at + i;
    }
    return at;
}

/* The format has no escape, and not all writers replace a name's semicolons. They are known where
 * they stand in brackets, as in [u8; 4], and after a JVM's class, as in Ljava/io/File;::read. */
static const char *find_separator(struct excerpt text)
{
    const char *at = text.at;

    for (; at < text.end; at++) {
        struct excerpt rest = {at, text.end};

        if (*at == '(' || *at == '[')
            at = find_closing(at, text.end);
        else if (*at == ';' &&
                 !(*text.at == 'L' && memchr(text.at, '/', MIN((size_t)(at - text.at), 256)) &&
                   (excerpt_begins(rest, ";::") || excerpt_begins(rest, ";."))))
            break;
    }
    return at;
}

static uint32_t add_site(struct import *import, struct excerpt name)
{
    struct import_frame frame = {.name = name, .kind = FRAME_NATIVE};

    import_read_kind(&frame);

    /* DTrace's frames keep their module when they are folded. */
    const char *tick = excerpt_find(name, "`");
    struct excerpt address = {tick ? tick + 1 : name.at, name.end};
    if (excerpt_begins(address, "0x"))
        (void)excerpt_read_hex(address, &frame.address);
    return import_add_site(import, &frame);
}

/* The root comes first, so the last EVENT_MAX_DEPTH frames are kept in a ring. */
static void push_frames(struct import *import, struct excerpt text)
{
    uint32_t ring[EVENT_MAX_DEPTH];
    size_t count = 0;

    while (text.at < text.end) {
        const char *separator = find_separator(text);
        struct excerpt name = excerpt_trim((struct excerpt){text.at, separator});

        text.at = separator + (separator < text.end);
        if (name.at != name.end)
            ring[count++ % EVENT_MAX_DEPTH] = import_find_site(import, name, add_site);
    }
    for (size_t i = count; i > 0 && !import->truncated; i--)
        import_push(import, ring[(i - 1) % EVENT_MAX_DEPTH]);
}

static bool read_line(void *state, struct import *import, struct excerpt line)
{
    struct folded *folded = state;
    struct count count;
    uint64_t other;

    if (line.at == line.end)
        return true;
    if (!read_count(excerpt_take_last_word(&line), &count))
        return false;
    if (!import_offer(import, excerpt_of("samples")))
        return true;
    if (!folded->stacks++)
        import->counted = counted_make("samples", "count");
    push_frames(import, line);
    folded->with_two_counts += excerpt_read_decimal(excerpt_take_last_word(&line), &other);

    folded->had_fraction |= count.fraction > 0;
    folded->carried += count.fraction;
    if (folded->carried >= 0.5 && count.fraction > 0) {
        folded->carried -= 1;
        count.whole++;
    }
    return import_emit(import, (struct import_sample){.weight = count.whole});
}

static void finish(void *state, struct import *import)
{
    const struct folded *folded = state;

    if (folded->had_fraction)
        buffer_append_text(&import->warnings, "its counts have fractions, and were rounded so as "
                                              "to keep their total; scale them up to keep more\n");
    if (folded->stacks > 1 && folded->with_two_counts == folded->stacks)
        buffer_append_text(&import->warnings,
                           "every line has two counts, as in a differential profile; the first was "
                           "taken as part of a name, so give a file with one\n");
}

const struct stack_text folded_text = {.name = "folded",
                                       .score = score,
                                       .state_size = sizeof(struct folded),
                                       .read = read_line,
                                       .finish = finish,
                                       .doubts_comment = doubts_comment};
