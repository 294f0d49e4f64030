/* Reads mappings, command lines and environments by the table of runtimes. */
#include "session/runtimes/runtimes.h"

#include <fnmatch.h>
#include <stdio.h>

#include "core/text.h"
#include "core/util.h"
#include "session/runtimes/runtime_table.h"
#include "session/system/process.h"

/* Longer than any pattern, option or name of a file. */
#define LONGEST_WORD 256

/* Copies the next word of *text, cut to fit, and steps past it. False at the end. */
static bool next_word(const char **text, const char *separators, char word[LONGEST_WORD])
{
    const char *start = *text ? *text + strspn(*text, separators) : "";
    size_t length = strcspn(start, separators);
    size_t kept = MIN(length, LONGEST_WORD - 1);

    memcpy(word, start, kept);
    word[kept] = '\0';
    *text = start + length;
    return length > 0;
}

static bool is_listed(const char *list, const char *word)
{
    char pattern[LONGEST_WORD];

    while (next_word(&list, " ", pattern)) {
        if (fnmatch(pattern, word, 0) == 0)
            return true;
    }
    return false;
}

const struct runtime *runtime_native(void)
{
    return &runtime_rows[runtime_row_count - 1].runtime;
}

const struct runtime *runtime_of_file(const char *path)
{
    char name[LONGEST_WORD];

    (void)snprintf(name, sizeof name, "%s", text_base_name(path));

    char *mark = strrchr(name, ' ');
    if (mark && strcmp(mark, " (deleted)") == 0)
        *mark = '\0';
    for (size_t i = 0; i < runtime_row_count; i++) {
        if (is_listed(runtime_rows[i].files, name))
            return &runtime_rows[i].runtime;
    }
    return NULL;
}

const struct runtime_row *runtime_row_of_command(const char *word)
{
    for (size_t i = 0; i < runtime_row_count; i++) {
        if (is_listed(runtime_rows[i].commands, text_base_name(word)))
            return &runtime_rows[i];
    }
    return NULL;
}

/* The word of a command line that names the program, or NULL. */
static const char *find_program(const struct runtime_row *row, struct buffer *command)
{
    const char *word = proc_next_string(command, NULL);

    while (word && (word = proc_next_string(command, word))) {
        if (is_listed(row->inline_code, word))
            return NULL;
        if (is_listed(row->valued, word) && !strchr(word, '='))
            word = proc_next_string(command, word);
        else if (*word && *word != '-' && is_listed(row->programs, word))
            return word;
    }
    return NULL;
}

/* A pool's processes call themselves "php-fpm: master process (...)" and "php-fpm: pool www". */
static bool find_pool(const char *title, char *name, size_t size)
{
    char word[LONGEST_WORD];

    if (!next_word(&title, ": /", word) || !text_after(title, ": ") ||
        !runtime_row_of_command(word))
        return false;
    return text_clean(name, size, word, strlen(word)) > 0;
}

bool runtime_find_program(struct buffer *command, char *name, size_t size)
{
    const char *first = proc_next_string(command, NULL);

    if (first && find_pool(first, name, size))
        return true;

    const struct runtime_row *row = first ? runtime_row_of_command(first) : NULL;
    const char *program = row ? find_program(row, command) : NULL;
    if (!program)
        return false;

    const char *start = text_base_name(program);
    const char *dot = strrchr(start, '.');
    const char *end = start + strlen(start);
    if (dot && is_listed(row->extensions, dot))
        end = dot;
    else if (dot && row->dotted)
        start = dot + 1;
    return start < end && *start != '.' && text_clean(name, size, start, (size_t)(end - start)) > 0;
}

static unsigned read_word(const struct runtime_row *row, const char *previous, const char *word,
                          unsigned flags)
{
    char pair[2 * LONGEST_WORD];

    (void)snprintf(pair, sizeof pair, "%.*s,%.*s", LONGEST_WORD - 1, previous, LONGEST_WORD - 1,
                   word);
    for (size_t i = 0; i < COUNT_OF(row->options) && row->options[i].words; i++) {
        const struct runtime_option *option = &row->options[i];

        if (is_listed(option->words, strchr(option->words, ',') ? pair : word))
            flags = (flags | option->sets) & ~option->clears;
    }
    return flags;
}

unsigned runtime_row_read(const struct runtime_row *row, const char *text, unsigned flags)
{
    char previous[LONGEST_WORD] = "";
    char word[LONGEST_WORD];

    while (next_word(&text, " \t\r\n\"'", word)) {
        flags = read_word(row, previous, word, flags);
        memcpy(previous, word, sizeof previous);
    }
    return flags;
}

static unsigned read_variables(const struct runtime_row *row, const char *names,
                               struct buffer *environment, unsigned flags)
{
    char name[LONGEST_WORD];

    while (next_word(&names, " ", name))
        flags = runtime_row_read(row, proc_variable(environment, name), flags);
    return flags;
}

static unsigned read_settings(const struct runtime_row *row, struct buffer *environment,
                              unsigned flags)
{
    const char *names = row->settings;
    char name[LONGEST_WORD];

    while (next_word(&names, " ", name)) {
        const char *value = proc_variable(environment, name);
        char word[2 * LONGEST_WORD];

        (void)snprintf(word, sizeof word, "%s=%.*s", name, LONGEST_WORD - 1, value ? value : "");
        flags = read_word(row, "", word, flags);
    }
    return flags;
}

static unsigned read_command(const struct runtime_row *row, struct buffer *command, unsigned flags)
{
    const char *word = proc_next_string(command, NULL);
    const char *program = find_program(row, command);
    const struct runtime_row *named = word ? runtime_row_of_command(word) : NULL;
    const char *previous = "";

    /* Another program hosts the runtime, or a title took the words' place and left padding. */
    if (!named || named != row || (command->size > 1 && !command->data[command->size - 2]))
        flags |= FLAG_UNSURE;
    for (; word && word != program; word = proc_next_string(command, word)) {
        flags = read_word(row, previous, word, flags);
        previous = word;
    }
    return flags;
}

unsigned runtime_row_read_all(const struct runtime_row *row, struct buffer *command,
                              struct buffer *environment, unsigned flags)
{
    flags = read_variables(row, row->variables_before, environment, flags);
    flags = read_settings(row, environment, flags);
    flags = read_command(row, command, flags);
    return read_variables(row, row->variables_after, environment, flags);
}

unsigned runtime_read_flags(const struct runtime *runtime, struct buffer *command,
                            struct buffer *environment)
{
    const struct runtime_row *row = runtime_row(runtime);
    const char *off = row->off_switch ? row->off_switch(environment) : NULL;
    unsigned flags = runtime_row_read_all(row, command, environment, row->defaults);

    for (size_t i = 0; off && i < COUNT_OF(row->needs) && row->needs[i].text; i++) {
        const char *rest = text_after(row->needs[i].text, off);

        if (rest && *rest == '=')
            flags &= ~row->needs[i].flags;
    }
    return flags;
}

enum verdict {
    VERDICT_MET,
    VERDICT_UNKNOWN,
    VERDICT_LACKING,
};

static enum verdict judge(const struct runtime_row *row, const struct runtime_need *need,
                          unsigned flags, bool has_file)
{
    if (!need->text || need->launch_only || (flags & need->flags))
        return VERDICT_MET;
    if (need->for_file)
        return has_file ? VERDICT_MET : VERDICT_LACKING;
    /* What is on by default is off only if we saw it turned off. */
    return (flags & FLAG_UNSURE) && !(row->defaults & need->flags) ? VERDICT_UNKNOWN
                                                                   : VERDICT_LACKING;
}

static void write_needs(const struct runtime_row *row, unsigned flags, bool has_file,
                        enum verdict least, struct buffer *out)
{
    const char *separator = "";

    for (size_t i = 0; i < COUNT_OF(row->needs); i++) {
        if (judge(row, &row->needs[i], flags, has_file) >= least) {
            buffer_printf(out, "%s%s", separator, row->needs[i].text);
            separator = " ";
        }
    }
}

void runtime_write_lacks(const struct runtime *runtime, unsigned flags, bool has_file,
                         struct buffer *out)
{
    write_needs(runtime_row(runtime), flags, has_file, VERDICT_LACKING, out);
}

void runtime_write_hint(const struct runtime *runtime, unsigned flags, bool has_file,
                        struct buffer *out)
{
    const struct runtime_row *row = runtime_row(runtime);
    const char *harm = NULL;

    for (size_t i = 0; i < COUNT_OF(row->needs); i++) {
        if (judge(row, &row->needs[i], flags, has_file) != VERDICT_LACKING)
            continue;
        if (row->needs[i].for_file)
            harm = row->without_file;
        else if (!harm)
            harm = row->without_others;
    }
    if (!harm) {
        if (!has_file && row->if_silent)
            buffer_printf(out, "%s; %s", row->without_file, row->if_silent);
        return;
    }
    /* Whoever restarts it anyway should also hear of the flags that it only may lack. */
    buffer_printf(out, "%s; restart it with ", harm);
    write_needs(row, flags, has_file, VERDICT_UNKNOWN, out);
}
