/* Adds the runtimes' flags to a command, and clears away the files that they cause. */
#include "session/runtimes/launch_flags.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/util.h"
#include "session/runtimes/runtime_table.h"
#include "session/system/descriptors.h"
#include "session/system/process.h"

/* What the user gave, laid out as a process's `cmdline` and `environ` are. */
struct given {
    char *const *words;
    struct buffer command;
    struct buffer environment;
};

static void join(struct buffer *out, char *const *strings)
{
    for (; strings && *strings; strings++)
        buffer_append(out, *strings, strlen(*strings) + 1);
}

/* The flags that `text` turns on or off. */
static unsigned read_decided(const struct runtime_row *row, const char *text)
{
    return runtime_row_read(row, text, 0) | ~runtime_row_read(row, text, ~0U);
}

/* The same for the command itself, by its options and its variables. */
static unsigned read_settled(const struct runtime_row *row, struct given *given)
{
    return runtime_row_read_all(row, &given->command, &given->environment, 0) |
           ~runtime_row_read_all(row, &given->command, &given->environment, ~0U);
}

/* The flags that the user turns on anywhere: in a variable, in the script of `sh -c`, or after
 * `env NODE_OPTIONS=`. Taking too many for the user's only leaves a file behind. */
static unsigned read_wanted(const struct runtime_row *row, struct given *given)
{
    struct buffer none = {0};
    unsigned wanted = runtime_read_flags(&row->runtime, &none, &given->environment);
    struct buffer line = {0};

    for (char *const *word = given->words; *word; word++)
        buffer_printf(&line, "%s ", *word);
    wanted |= runtime_row_read(row, buffer_borrow_text(&line), 0);
    for (size_t i = 0; i < line.size; i++)
        line.data[i] = line.data[i] == '=' ? ' ' : line.data[i];
    wanted |= runtime_row_read(row, buffer_borrow_text(&line), 0);
    wanted = line.failed ? ~0U : wanted;
    buffer_free(&line);
    buffer_free(&none);
    return wanted;
}

/* Appends the needs that go by `way` and that `settled` leaves open, each after a space. */
static void write_needs(const struct runtime_row *row, enum runtime_way way, unsigned settled,
                        struct buffer *out)
{
    for (size_t i = 0; i < COUNT_OF(row->needs); i++) {
        if (row->needs[i].way == way && !(row->needs[i].flags & settled))
            buffer_printf(out, " %s", row->needs[i].text);
    }
}

/* Ours come first, here and among the words, so that the user's own override them. */
static void extend_variable(struct launch_flags *flags, const struct runtime_row *row,
                            struct given *given, unsigned settled, struct buffer *added)
{
    const char *value = proc_variable(&given->environment, row->variable);
    struct buffer entry = {0};

    write_needs(row, WAY_VARIABLE, settled | read_decided(row, value), added);
    if (!added->size)
        return;
    buffer_printf(&entry, "%s=%s", row->variable, buffer_borrow_text(added) + !added->failed);
    if (value && *value)
        buffer_printf(&entry, " %s", value);

    const char *text = arena_text(&flags->text, buffer_borrow_text(&entry));
    BUFFER_PUSH(&flags->variables, text);
    flags->text.failed |= entry.failed;
    buffer_free(&entry);
}

/* Whether it set any. */
static bool add_settings(struct launch_flags *flags, const struct runtime_row *row,
                         struct given *given)
{
    size_t before = flags->variables.size;

    for (size_t i = 0; i < COUNT_OF(row->needs); i++) {
        const char *text = row->needs[i].text;
        char name[64];

        if (row->needs[i].way != WAY_SETTING)
            continue;
        (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(text, "="), text);
        if (!proc_variable(&given->environment, name))
            BUFFER_PUSH(&flags->variables, text);
    }
    return flags->variables.size > before;
}

static void insert_words(struct launch_flags *flags, const char *text)
{
    char *copy = arena_copy(&flags->text, text, strlen(text) + 1);
    char *rest = NULL;

    for (char *word = copy ? strtok_r(copy, " ", &rest) : NULL; word;
         word = strtok_r(NULL, " ", &rest))
        BUFFER_PUSH(&flags->words, word);
}

static unsigned litter_bit(const struct runtime_row *row, size_t index)
{
    return 1U << ((size_t)(row - runtime_rows) * RUNTIME_MAX_LITTER + index);
}

static bool has_way(const struct runtime_row *row, enum runtime_way way)
{
    for (size_t i = 0; i < COUNT_OF(row->needs); i++) {
        if (row->needs[i].way == way)
            return true;
    }
    return false;
}

static void add_runtime(struct launch_flags *flags, const struct runtime_row *row,
                        struct given *given)
{
    bool own = flags->runtime == &row->runtime;
    unsigned has = own ? read_settled(row, given) : 0;
    unsigned wanted = read_wanted(row, given);
    bool has_settings = add_settings(flags, row, given);
    /* Then its variable does harm without words that only its own command can be given. */
    bool needs_words = has_way(row, WAY_WORDS_IF_READ_ONLY) && access(".", W_OK) != 0;
    struct buffer added = {0};

    /* A variable for any command must also serve the processes that this one starts. */
    if (row->variable && (own || (row->for_any_command && !needs_words)))
        extend_variable(flags, row, given, row->for_any_command ? 0 : has, &added);

    size_t by_variable = added.size;
    if (own) {
        write_needs(row, WAY_WORDS, has, &added);
        if (needs_words)
            write_needs(row, WAY_WORDS_IF_READ_ONLY, has, &added);
        if (added.size && !added.failed) {
            insert_words(flags, buffer_borrow_text(&added) + by_variable);
            flags->added = arena_text(&flags->text, buffer_borrow_text(&added) + !added.failed);
        }
    }
    for (size_t i = 0; i < RUNTIME_MAX_LITTER && row->litter[i].name; i++) {
        if ((added.size || has_settings) && !(wanted & row->litter[i].wanted))
            flags->littering |= litter_bit(row, i);
    }
    flags->text.failed |= added.failed;
    buffer_free(&added);
}

bool launch_flags_make(struct launch_flags *flags, char *const *words, struct error *error)
{
    const struct runtime_row *own = *words ? runtime_row_of_command(*words) : NULL;
    struct given given = {.words = words};
    const char *end = NULL;

    *flags = (struct launch_flags){.runtime = own ? &own->runtime : NULL,
                                   .added = "",
                                   .made = clock_now() + clock_wall_offset()};
    if (!*words)
        return error_set(error, ERROR_INVALID,
                         "there is nothing to launch; give a command after --");
    join(&given.command, words);
    join(&given.environment, environ);
    BUFFER_PUSH(&flags->words, words[0]);
    for (size_t i = 0; i < runtime_row_count; i++)
        add_runtime(flags, &runtime_rows[i], &given);
    while (*++words)
        BUFFER_PUSH(&flags->words, *words);
    BUFFER_PUSH(&flags->words, end);

    bool failed = given.command.failed || given.environment.failed || flags->words.failed ||
                  flags->variables.failed || flags->text.failed;
    buffer_free(&given.command);
    buffer_free(&given.environment);
    return !failed || error_no_memory(error);
}

void launch_flags_free(struct launch_flags *flags)
{
    buffer_free(&flags->words);
    buffer_free(&flags->variables);
    arena_free(&flags->text);
    *flags = (struct launch_flags){.added = ""};
}

/* It chooses its folders, and in a namespace of its own its pid. So another user's file is taken
 * for its own only by its true pid, as when it wrote that before it gave up root. */
static void remove_if_new(int folder, const char *name, const struct process *process,
                          int64_t since)
{
    struct stat status;

    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode) &&
        (status.st_uid == process->user || process->own_pid == process->pid) &&
        clock_of_file(status.st_mtim) >= since - FILE_CLOCK_LAG)
        (void)unlinkat(folder, name, 0);
}

static void remove_matching(int folder, const char *pattern, const struct process *process,
                            int64_t since)
{
    if (!strchr(pattern, '*')) {
        remove_if_new(folder, pattern, process, since);
        return;
    }

    DIR *entries = descriptor_list(folder, ".");

    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        if (fnmatch(pattern, entry->d_name, 0) == 0)
            remove_if_new(folder, entry->d_name, process, since);
    }
    if (entries)
        (void)closedir(entries);
}

void launch_flags_sweep(const struct launch_flags *flags, const struct runtime *runtime,
                        const struct process *process, int temporary, int working)
{
    const struct runtime_row *row = runtime_row(runtime);

    for (size_t i = 0; row && i < RUNTIME_MAX_LITTER && row->litter[i].name; i++) {
        const char *form = row->litter[i].name;
        int folder = row->litter[i].in_working ? working : temporary;
        int before = (int)strcspn(form, "#");
        char name[64];

        if (!(flags->littering & litter_bit(row, i)))
            continue;
        (void)snprintf(name, sizeof name, "%.*s%d%s", before, form, process->own_pid,
                       form + before + 1);
        remove_matching(folder, name, process, flags->made);
        /* It began in our working folder, and may have moved on before it was first seen. */
        if (row->litter[i].in_working)
            remove_matching(AT_FDCWD, name, process, flags->made);
    }
}
