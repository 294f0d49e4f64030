/* Reads the files of /proc. */
#include "session/system/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/text.h"
#include "core/util.h"
#include "session/system/descriptors.h"

#define LARGEST_FILE (16 * MIB)

bool proc_read(int folder, const char *path, struct buffer *out)
{
    int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    ssize_t size = -1;

    buffer_clear(out);
    if (fd < 0)
        return false;
    while (out->size < LARGEST_FILE && buffer_reserve(out, 4 * KIB) &&
           (size = read(fd, out->data + out->size, out->capacity - out->size - 1)) > 0)
        out->size += (size_t)size;

    int cause = out->failed ? ENOMEM : errno;
    (void)close(fd);
    errno = cause;
    return size >= 0 && !out->failed;
}

bool proc_is_ours(void)
{
    char self[16] = "";

    return readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

bool proc_list(int folder, const char *path, struct buffer *ids)
{
    DIR *entries = descriptor_list(folder, path);

    if (!entries)
        return false;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);

        if (id > 0)
            BUFFER_PUSH(ids, id);
    }
    (void)closedir(entries);
    return true;
}

uint64_t proc_status_number(struct buffer *status, const char *key)
{
    uint64_t number = 0;
    const char *line = buffer_borrow_text(status);

    while (*line && !text_after(line, key))
        line += strcspn(line, "\n") + (strchr(line, '\n') != NULL);
    for (const char *at = *line ? line + strlen(key) : ""; *at == '\t' || *at == ' ';) {
        char *end;

        number = strtoull(at, &end, 10);
        at = end == at ? "" : end;
    }
    return number;
}

const char *proc_stat_field(struct buffer *stat, enum stat_field number)
{
    /* The second field is a name in brackets, which may hold anything. */
    const char *at = strrchr(buffer_borrow_text(stat), ')');

    for (int field = 2; at && field < (int)number; field++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

const char *proc_next_string(struct buffer *strings, const char *previous)
{
    const char *all = buffer_borrow_text(strings);
    size_t offset = previous ? (size_t)(previous - all) + strlen(previous) + 1 : 0;

    return offset < strings->size && !strings->failed ? all + offset : NULL;
}

const char *proc_variable(struct buffer *environment, const char *name)
{
    for (const char *entry = NULL; (entry = proc_next_string(environment, entry));) {
        const char *rest = text_after(entry, name);

        if (rest && *rest == '=')
            return rest + 1;
    }
    return NULL;
}
