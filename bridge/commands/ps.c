/* The ps command: lists the processes that can be profiled, and what each one lacks.
 * It only reads /proc and looks for files, and connects to no process. */
#include <errno.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

#include "bridge/commands/commands.h"
#include "core/log.h"
#include "core/text.h"
#include "core/util.h"
#include "session/names/jit_channel.h"
#include "session/runtimes/runtimes.h"
#include "session/system/aide.h"
#include "session/system/process_list.h"

#define COMMAND_WIDTH 48

enum column {
    COLUMN_PID,
    COLUMN_USER,
    COLUMN_RUNTIME,
    COLUMN_CHANNEL,
    COLUMN_COMMAND,
    COLUMN_LACKS,
    COLUMN_COUNT,
};

struct line {
    const char *cells[COLUMN_COUNT];
    pid_t pid;
    bool native;
};

struct survey {
    struct buffer lines; /* struct line */
    struct arena text;
    struct buffer file; /* scratch, as are the next two */
    struct buffer command;
    struct buffer environment;
    size_t denied;
    size_t failed;
    int cause; /* of the last that failed */
};

/* What a process has mapped. */
struct code {
    const struct runtime *runtime; /* or NULL */
    bool dump;
};

static void take_region(void *context, const struct region *region)
{
    struct code *code = context;

    code->runtime = code->runtime ? code->runtime : runtime_of_file(region->path);
    code->dump |= region_is_jitdump(region);
}

static const char *name_channel(const struct runtime *runtime, bool dump, bool map)
{
    if (runtime->channel == CHANNEL_EVENTPIPE)
        return "eventpipe";
    if (runtime->channel == CHANNEL_ATTACH)
        return "attach";
    if (dump)
        return "jitdump";
    return map ? "perf map" : "elf";
}

static const char *name_user(struct arena *text, uid_t user)
{
    const struct passwd *entry = getpwuid(user);
    char name[33];

    if (entry)
        (void)text_clean(name, sizeof name, entry->pw_name, strlen(entry->pw_name));
    else
        (void)snprintf(name, sizeof name, "%u", user);
    return arena_text(text, name);
}

static size_t count_characters(const char *text)
{
    size_t count = 0;

    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

/* The word after `first` that names a runtime's program, or else the second word. */
static const char *skip_runtime_flags(struct buffer *command, const char *first)
{
    const char *second = proc_next_string(command, first);
    char program[NAME_MAX + 1];

    if (!runtime_find_program(command, program, sizeof program))
        return second;
    for (const char *word = second; word; word = proc_next_string(command, word)) {
        if (word[0] != '-' && strstr(text_base_name(word), program))
            return word;
    }
    return second;
}

/* The first word's folder and a runtime's flags would take the room of what tells processes apart.
 */
static const char *shorten_command(struct survey *survey)
{
    struct buffer *line = &survey->file;
    const char *word = proc_next_string(&survey->command, NULL);
    char clean[4 * COMMAND_WIDTH + 8];

    buffer_clear(line);
    if (word) {
        buffer_append_text(line, strchr(word, ' ') ? word : text_base_name(word));
        word = skip_runtime_flags(&survey->command, word);
    }
    for (; word && line->size < sizeof clean; word = proc_next_string(&survey->command, word))
        buffer_printf(line, " %s", word);
    while (line->size && line->data[line->size - 1] == ' ')
        line->size--;

    const char *text = buffer_borrow_text(line);
    size_t length = text_clean(clean, sizeof clean, text, strlen(text));
    if (count_characters(clean) > COMMAND_WIDTH) {
        while (count_characters(clean) > COMMAND_WIDTH - strlen("..."))
            clean[--length] = '\0';
        memcpy(clean + length, "...", sizeof "...");
    }
    return length ? arena_text(&survey->text, clean) : "-";
}

static void add_line(struct survey *survey, const struct process *process, struct code code)
{
    const struct runtime *runtime = code.runtime ? code.runtime : runtime_native();
    bool map = jit_channel_has_map(process);
    struct line line = {.pid = process->pid, .native = runtime == runtime_native()};
    char pid[16];

    (void)proc_read(process->folder, "cmdline", &survey->command);
    if (aide_has_command(buffer_borrow_text(&survey->command), survey->command.size))
        return;
    (void)proc_read(process->folder, "environ", &survey->environment);
    buffer_clear(&survey->file);
    runtime_write_lacks(runtime,
                        runtime_read_flags(runtime, &survey->command, &survey->environment),
                        code.dump || map, &survey->file);
    line.cells[COLUMN_LACKS] =
        survey->file.size ? arena_text(&survey->text, buffer_borrow_text(&survey->file)) : "-";
    (void)snprintf(pid, sizeof pid, "%d", process->pid);
    line.cells[COLUMN_PID] = arena_text(&survey->text, pid);
    line.cells[COLUMN_USER] = name_user(&survey->text, process->user);
    line.cells[COLUMN_RUNTIME] = runtime->name;
    line.cells[COLUMN_CHANNEL] = name_channel(runtime, code.dump, map);
    line.cells[COLUMN_COMMAND] = shorten_command(survey);
    BUFFER_PUSH(&survey->lines, line);
}

/* False if there is no such process. */
static bool look_at(struct survey *survey, pid_t pid, struct error *error)
{
    struct process process;
    struct code code = {0};

    if (!process_open(&process, pid, error))
        return false;
    if (pid == getpid() || process_is_kernel_thread(&process)) {
        /* Neither is anything that a user would profile. */
    } else if (regions_read(&process, take_region, &code)) {
        add_line(survey, &process, code);
    } else if (errno == EACCES || errno == EPERM) {
        survey->denied++;
    } else if (errno != ENOENT && errno != ESRCH) {
        survey->failed++;
        survey->cause = errno;
    }
    process_close(&process);
    return true;
}

static int order_lines(const void *a, const void *b)
{
    const struct line *one = a;
    const struct line *other = b;

    return one->native != other->native ? COMPARE(one->native, other->native)
                                        : COMPARE(one->pid, other->pid);
}

static void write_line(const struct line *line, const size_t *widths)
{
    printf("%*s", (int)widths[COLUMN_PID], line->cells[COLUMN_PID]);
    for (size_t i = COLUMN_USER; i < COLUMN_LACKS; i++)
        printf("  %s%*s", line->cells[i], (int)(widths[i] - count_characters(line->cells[i])), "");
    printf("  %s\n", line->cells[COLUMN_LACKS]);
}

static void write_lines(struct buffer *all)
{
    static const struct line heading = {
        .cells = {"PID", "USER", "RUNTIME", "CHANNEL", "COMMAND", "LACKS"}};
    const struct line *lines = BUFFER_ITEMS(all, struct line);
    size_t count = BUFFER_COUNT(all, struct line);
    size_t widths[COLUMN_COUNT];

    buffer_sort(all, sizeof *lines, order_lines);
    for (size_t column = 0; column < COLUMN_COUNT; column++) {
        widths[column] = strlen(heading.cells[column]);
        for (size_t i = 0; i < count; i++)
            widths[column] = MAX(widths[column], count_characters(lines[i].cells[column]));
    }
    write_line(&heading, widths);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || lines[i].pid != lines[i - 1].pid)
            write_line(&lines[i], widths);
    }
}

static void say_unseen(size_t count, const char *why)
{
    if (count)
        log_line("cannot look at %zu process%s: %s", count, count == 1 ? "" : "es", why);
}

static int list(struct survey *survey, const struct settings *settings, struct buffer *found)
{
    struct error error;
    int status = 0;

    if (settings->match ? !process_list_matching(settings->match, found, &error)
                        : !settings->pids.size && !process_list_all(found, &error))
        return command_refuse(&error);
    for (size_t i = 0; i < BUFFER_COUNT(&settings->pids, pid_t); i++) {
        pid_t pid = BUFFER_ITEMS(&settings->pids, pid_t)[i];

        if (!look_at(survey, pid, &error)) {
            log_line("cannot look at process %d: %s", pid, error.text);
            status = STATUS_FAILURE;
        }
    }
    if (survey->denied || survey->failed)
        status = STATUS_FAILURE;

    size_t named = survey->lines.size;
    for (size_t i = 0; i < BUFFER_COUNT(found, pid_t); i++)
        (void)look_at(survey, BUFFER_ITEMS(found, pid_t)[i], &error);
    if (found->failed || survey->lines.failed || survey->text.failed) {
        error_no_memory(&error);
        return command_fail(&error);
    }
    if (settings->match && survey->lines.size == named) {
        log_line("no process%s matches the pattern of --match",
                 found->size ? " that can be looked at" : "");
        status = STATUS_FAILURE;
    }
    if (survey->lines.size)
        write_lines(&survey->lines);
    if (!command_flush(&error) && error.code)
        return command_fail(&error);
    say_unseen(survey->denied, geteuid() ? "permission is denied; run as the same user or as root"
                                         : "permission is denied; grant CAP_SYS_PTRACE");
    say_unseen(survey->failed, strerror(survey->cause));
    return status;
}

int ps_main(struct settings *settings)
{
    struct survey survey = {0};
    struct buffer found = {0};
    int status = list(&survey, settings, &found);

    buffer_free(&found);
    buffer_free(&survey.lines);
    buffer_free(&survey.file);
    buffer_free(&survey.command);
    buffer_free(&survey.environment);
    arena_free(&survey.text);
    return status;
}
