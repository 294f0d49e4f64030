/* Where a command's one profile goes. */
#include "bridge/commands/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/coarsen.h"
#include "core/log.h"

/* The one that is open, for a process that has to give up for lack of memory. */
static struct output *current;

static void abandon(void)
{
    if (current)
        output_close(current);
}

static bool fail(const struct output *output, struct error *error)
{
    return error_set(error, ERROR_FAILED, "cannot write %s: %s%s",
                     output->path ? output->path : "standard output", strerror(errno),
                     output->path ? "; give another path with -o" : "");
}

bool output_open(struct output *output, const char *path, int input, struct error *error)
{
    struct stat ours;
    struct stat theirs;

    *output = (struct output){.fd = STDOUT_FILENO};
    if (!path || strcmp(path, "-") == 0)
        return true;
    output->path = path;
    output->fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    output->created = output->fd >= 0;
    if (output->fd < 0 && errno == EEXIST)
        output->fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (output->fd < 0)
        return fail(output, error);
    current = output;
    (void)at_quick_exit(abandon);
    if (input >= 0 && fstat(output->fd, &ours) == 0 && fstat(input, &theirs) == 0 &&
        S_ISREG(ours.st_mode) && ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino) {
        output_close(output);
        return error_set(error, ERROR_INVALID, "%s is the input; give another path with -o", path);
    }
    return true;
}

static bool write_all(struct output *output, const struct buffer *bytes, struct error *error)
{
    struct stat status;

    if (output->path && fstat(output->fd, &status) == 0 && S_ISREG(status.st_mode) &&
        ftruncate(output->fd, 0) != 0)
        return fail(output, error);
    for (size_t done = 0; done < bytes->size;) {
        ssize_t size = write(output->fd, bytes->data + done, bytes->size - done);

        /* A reader such as `head` has had enough. */
        if (size < 0 && errno == EPIPE)
            break;
        if (size < 0 && errno == EAGAIN)
            (void)poll(&(struct pollfd){output->fd, POLLOUT, 0}, 1, -1);
        else if (size < 0 && errno != EINTR)
            return fail(output, error);
        done += size > 0 ? (size_t)size : 0;
    }
    output->written = true;
    return true;
}

bool output_needs_history(const struct query *query)
{
    return query_names_transactions(query) || query->tags.size || query->last || query->from ||
           query->to;
}

bool output_explain(const struct answer *answer, const char *source, struct error *error)
{
    /* What follows a semicolon is advice for those who ask a server. */
    return error_set(error, ERROR_FAILED, "%s: %.*s", source, (int)strcspn(answer->message, ";"),
                     answer->message);
}

bool output_write(struct output *output, struct profile *profile, const struct format *format,
                  const struct format_options *options, struct error *error)
{
    struct format_options dated = *options;
    struct buffer bytes = {0};
    struct buffer notes = {0};

    coarsen(profile);
    dated.now = clock_now() + clock_wall_offset();

    bool written = format_write(format, profile, &dated, &bytes, &notes, error) &&
                   write_all(output, &bytes, error);
    if (!written || (format->has_notes && !output->path))
        buffer_clear(&notes);
    for (const char *line = NULL; (line = buffer_cut_line(&notes, line));)
        log_line("note: %s", line);
    buffer_free(&notes);
    buffer_free(&bytes);
    return written;
}

void output_close(struct output *output)
{
    current = NULL;
    if (output->created && !output->written)
        (void)unlink(output->path);
    if (output->path && output->fd >= 0)
        (void)close(output->fd);
    *output = (struct output){.fd = -1};
}
