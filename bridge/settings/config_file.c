/* The syntax of a configuration file. No error quotes a value, which may hold a credential. */
#include "bridge/settings/config_file.h"

#include <ctype.h>

#include "bridge/input/inflow.h"
#include "core/limit.h"
#include "core/text.h"
#include "decoders/lines.h"

#define NO_BREAK_SPACE "\xc2\xa0"

struct parser {
    struct config_file *file;
    struct error *error; /* the first one */
};

static const char *copy(struct parser *parser, struct excerpt text)
{
    char *out = arena_alloc(&parser->file->text, excerpt_size(text) + 1);

    if (out && excerpt_size(text))
        memcpy(out, text.at, excerpt_size(text));
    return out ? out : "";
}

/* What is copied from a web page has no-break spaces. */
static struct excerpt trim(struct excerpt text)
{
    for (;;) {
        text = excerpt_trim(text);
        if (excerpt_begins(text, NO_BREAK_SPACE))
            text.at += strlen(NO_BREAK_SPACE);
        else if (excerpt_ends(text, NO_BREAK_SPACE))
            text.end -= strlen(NO_BREAK_SPACE);
        else
            return text;
    }
}

static bool is_blank_or_comment(struct excerpt text)
{
    text = trim(text);
    return !excerpt_size(text) || *text.at == '#' || *text.at == ';';
}

static bool check_text(struct excerpt line, struct error *error)
{
    for (const char *at = line.at; at != line.end;) {
        uint32_t character;
        size_t size = text_decode(at, (size_t)(line.end - at), &character);

        if (character == 0xfffd && size == 1)
            return error_set(error, ERROR_INVALID, "it is not UTF-8; save the file as UTF-8");
        if ((character < ' ' && character != '\t') || character == 0x7f)
            return error_set(error, ERROR_INVALID,
                             "it holds a control character; save the file as plain UTF-8 text");
        at += size;
    }
    return true;
}

static const char *take_name(struct parser *parser, struct excerpt *text)
{
    struct excerpt name = {text->at, text->at};

    while (name.end && name.end != text->end &&
           (isalnum((unsigned char)*name.end) || *name.end == '-' || *name.end == '_'))
        name.end++;
    *text = trim((struct excerpt){name.end, text->end});

    char *out = (char *)copy(parser, name);
    for (char *at = out; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
    return out;
}

/* Up to a # that begins a word. */
static struct excerpt before_comment(struct excerpt text)
{
    for (const char *at = text.at; at != text.end; at++) {
        struct excerpt before = {text.at, at};

        if (*at == '#' &&
            (at == text.at || excerpt_is_blank(at[-1]) || excerpt_ends(before, NO_BREAK_SPACE)))
            return trim(before);
    }
    return text;
}

/* A no-break space looks like a plain one, and would keep a name or a pattern from matching. */
static const char *copy_unquoted(struct parser *parser, struct excerpt text)
{
    char *out = (char *)copy(parser, text);
    char *to = out;

    for (const char *at = out; *at;) {
        const char *after = text_after(at, NO_BREAK_SPACE);

        *to++ = (char)(after ? ' ' : *at);
        at = after ? after : at + 1;
    }
    if (*to)
        *to = '\0';
    return out;
}

/* `closer` must follow the value: "]", or "". Quotes hold their text as it is, with no escapes. */
static bool read_value(struct parser *parser, struct excerpt text, const char *closer,
                       const char **value)
{
    struct error *error = parser->error;

    if (excerpt_begins(text, "\xe2\x80\x9c") || excerpt_begins(text, "\xe2\x80\x98"))
        return error_set(error, ERROR_INVALID, "its quotes are curly; use straight ones, or none");
    if (!excerpt_begins(text, "\"") && !excerpt_begins(text, "'")) {
        text = before_comment(text);
        if (!excerpt_ends(text, closer))
            return error_set(error, ERROR_INVALID, "a heading must end with ]");
        *value = copy_unquoted(parser, trim((struct excerpt){text.at, text.end - strlen(closer)}));
        return true;
    }

    const char *end = memchr(text.at + 1, *text.at, excerpt_size(text) - 1);
    if (!end)
        return error_set(error, ERROR_INVALID, "its quote is not closed");
    *value = copy(parser, (struct excerpt){text.at + 1, end});
    return excerpt_is(before_comment(trim((struct excerpt){end + 1, text.end})), closer) ||
           error_set(error, ERROR_INVALID, "%s must follow the closing quote",
                     *closer ? "only ]" : "nothing but a comment");
}

static bool read_entry(struct parser *parser, struct excerpt text, struct config_entry *entry)
{
    entry->is_heading = *text.at == '[';
    text = trim((struct excerpt){text.at + entry->is_heading, text.end});
    entry->name = take_name(parser, &text);
    if (entry->is_heading)
        return read_value(parser, text, "]", &entry->value);
    if (text_after(entry->name, "--"))
        return error_set(parser->error, ERROR_INVALID, "write %.64s = VALUE, without the dashes",
                         entry->name + 2);
    if (*entry->name && is_blank_or_comment(text))
        return true;
    if (!*entry->name || *text.at != '=')
        return error_set(parser->error, ERROR_INVALID,
                         "it is not NAME = VALUE, a [heading] or a # comment");
    return read_value(parser, trim((struct excerpt){text.at + 1, text.end}), "", &entry->value);
}

static void take_line(void *context, uint64_t number, struct excerpt line)
{
    struct parser *parser = context;
    struct config_entry entry = {.line = number};

    if (parser->error->code || is_blank_or_comment(line))
        return;
    if (check_text(line, parser->error) && read_entry(parser, trim(line), &entry))
        BUFFER_PUSH(&parser->file->entries, entry);
    else
        config_blame(parser->file->path, number, parser->error);
}

/* A pipe could not be read again, and opening one may block for good. */
static bool load(const char *path, struct buffer *bytes, struct error *error)
{
    if (inflow_is_irregular(path))
        return error_set(error, ERROR_INVALID, "cannot read %s: it is not a regular file", path);
    return inflow_read_file(path, LIMIT_CONFIG, bytes, error);
}

bool config_file_read(struct config_file *file, const char *path, struct error *error)
{
    struct buffer bytes = {0};
    struct parser parser = {file, error};
    struct lines lines = {.take = take_line, .context = &parser, .bad = &(struct bad_lines){0}};

    *file = (struct config_file){.path = path};
    if (load(path, &bytes, error)) {
        error->code = ERROR_NONE;
        lines_feed(&lines, bytes.data, bytes.size);
        lines_finish(&lines, true);
    }
    if (bytes.failed || lines.bad->count || file->entries.failed || file->text.failed)
        error_no_memory(error);
    buffer_free(&bytes);
    return !error->code;
}

void config_file_free(struct config_file *file)
{
    buffer_free(&file->entries);
    arena_free(&file->text);
}
