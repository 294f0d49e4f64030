/* Works out who a local process is. */
#include "session/system/identity.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/query.h"
#include "core/text.h"
#include "session/runtimes/runtimes.h"

/* Copies up to `end` without the spaces around it, and undoes percent-encoding. */
static void copy_attribute(char out[QUERY_MAX_TEXT], const char *at, const char *end)
{
    size_t length = 0;

    at += strspn(at, " ");
    while (end > at && end[-1] == ' ')
        end--;
    for (; at < end && length + 1 < QUERY_MAX_TEXT; at++) {
        uint8_t byte = (uint8_t)*at;

        if (*at == '%' && end - at > 2 && text_from_hex(&byte, 1, (char[]){at[1], at[2], 0}))
            at += 2;
        out[length++] = (char)byte;
    }
    out[length] = '\0';
}

static void add_attributes(struct target *target, const char *list)
{
    while (list && *list) {
        const char *end = list + strcspn(list, ",");
        const char *equals = memchr(list, '=', (size_t)(end - list));
        char key[QUERY_MAX_TEXT];
        char value[QUERY_MAX_TEXT];

        if (equals) {
            copy_attribute(key, list, equals);
            copy_attribute(value, equals + 1, end);
            target_add_label(target, strcmp(key, "service.name") == 0 ? "service" : key, value);
        }
        list = *end ? end + 1 : end;
    }
}

/* A title that a process gave itself, as in "php-fpm: pool www", counts up to its first word. */
static void add_program(struct target *target, struct buffer *command)
{
    const char *first = buffer_borrow_text(command);
    size_t length = first[0] == '/' ? strlen(first) : strcspn(first, ": ");
    char name[PATH_MAX];

    if (!runtime_find_program(command, name, QUERY_MAX_TEXT))
        (void)snprintf(name, sizeof name, "%.*s", (int)length, first);
    target_add_label(target, "service", text_base_name(name));
}

/* Every container runtime puts the container's 64-digit id into the path of its cgroup. */
static void add_container(struct target *target, const char *cgroups)
{
    for (const char *at = cgroups; *at;) {
        size_t digits = strspn(at, "0123456789abcdef");
        char id[13];

        if (digits == 64) {
            (void)snprintf(id, sizeof id, "%.12s", at);
            target_add_label(target, "container", id);
            return;
        }
        at += digits ? digits : 1;
    }
}

static int64_t time_namespace_offset(int folder, const char *path, struct buffer *file)
{
    const char *line =
        proc_read(folder, path, file) ? strstr(buffer_borrow_text(file), "monotonic") : NULL;
    char *rest;

    if (!line)
        return 0;

    /* The kernel keeps the offset within half the range of its clock. */
    int64_t seconds = strtoll(line + strlen("monotonic"), &rest, 10);
    return seconds * SECOND + strtoll(rest, NULL, 10);
}

int64_t identity_clock_lead(const struct process *process)
{
    struct buffer file = {0};
    int64_t lead =
        process->folder < 0
            ? 0
            : time_namespace_offset(process->folder, "timens_offsets", &file) -
                  time_namespace_offset(process->folder, "/proc/self/timens_offsets", &file);

    buffer_free(&file);
    return lead;
}

void identity_read(struct target *target, const struct process *process,
                   const struct buffer *labels)
{
    struct buffer file = {0};
    char host[QUERY_MAX_TEXT] = "";

    (void)gethostname(host, sizeof host - 1);
    target_add_label(target, "host", tags_find(labels, "host") ? tags_find(labels, "host") : host);
    target->host = tags_find(&target->labels, "host") ? tags_find(&target->labels, "host") : "";
    target->pid = (uint32_t)process->pid;
    target->owner = (uint64_t)process->user + 1;
    target->started = process_started(process);
    target->clock_lead = identity_clock_lead(process);

    target_add_labels(target, labels);
    (void)proc_read(process->folder, "environ", &file);
    if (proc_variable(&file, "OTEL_SERVICE_NAME"))
        target_add_label(target, "service", proc_variable(&file, "OTEL_SERVICE_NAME"));
    add_attributes(target, proc_variable(&file, "OTEL_RESOURCE_ATTRIBUTES"));
    (void)proc_read(process->folder, "cmdline", &file);
    add_program(target, &file);
    (void)proc_read(process->folder, "cgroup", &file);
    add_container(target, buffer_borrow_text(&file));
    buffer_free(&file);
}
