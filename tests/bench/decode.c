/* Counts the samples in a trace, printing "SAMPLES NANOSECONDS" for each pass over the file.
 * With the word "history", they are also put into a session's. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/util.h"
#include "decoders/eventpipe.h"
#include "session/session.h"

static void count_sample(void *context, const struct event *event)
{
    uint64_t *samples = context;

    *samples += event->type == EVENT_SAMPLE;
}

/* Into the session if there is one, and else into the decoder. */
static bool feed_file(struct session *session, struct eventpipe *decoder, int file,
                      struct error *error)
{
    uint8_t bytes[256 * 1024];
    ssize_t size;

    while ((size = read(file, bytes, sizeof(bytes))) > 0) {
        if (session ? !session_feed(session, SOURCE_SAMPLES, bytes, (size_t)size, error)
                    : !eventpipe_feed(decoder, bytes, (size_t)size, error))
            return false;
    }
    if (size < 0)
        return error_set(error, ERROR_FAILED, "%s", strerror(errno));
    return session ? session_close(session, SOURCE_SAMPLES, TIME_LATEST - 1, error)
                   : eventpipe_finish(decoder, error);
}

static bool count(int file, uint64_t *samples, struct error *error)
{
    struct eventpipe *decoder = eventpipe_create((struct event_sink){count_sample, samples});
    bool ok = decoder ? feed_file(NULL, decoder, file, error) : error_no_memory(error);

    if (decoder)
        eventpipe_destroy(decoder);
    return ok;
}

static bool keep(int file, uint64_t *samples, struct error *error)
{
    struct session *session = session_create(&(struct target){0}, NULL, 1024 * MIB, TIME_EARLIEST);

    if (!session)
        return error_no_memory(error);

    bool ok = session_open(session, SOURCE_SAMPLES, TIME_EARLIEST, error) &&
              feed_file(session, NULL, file, error);
    *samples = session->history.samples - session->history.losses.count[LOSS_SAMPLES];
    session_destroy(session);
    return ok;
}

static bool run_pass(const char *path, bool keeps, struct error *error)
{
    int64_t start = clock_now();
    uint64_t samples = 0;
    int file = open(path, O_RDONLY | O_CLOEXEC);

    if (file < 0)
        return error_set(error, ERROR_FAILED, "%s", strerror(errno));

    bool ok = (keeps ? keep : count)(file, &samples, error);
    close(file);
    if (ok)
        printf("%" PRIu64 " %" PRId64 "\n", samples, clock_now() - start);
    return ok;
}

int main(int argc, char **argv)
{
    bool keeps = argc == 4 && strcmp(argv[1], "history") == 0;
    long passes = argc == 3 || keeps ? strtol(argv[argc - 1], NULL, 10) : 0;
    struct error error;

    if (passes < 1) {
        fputs("usage: decode [history] FILE PASSES\n", stderr);
        return 2;
    }
    while (passes-- > 0) {
        if (!run_pass(argv[argc - 2], keeps, &error)) {
            fprintf(stderr, "cannot read %s: %s\n", argv[argc - 2], error.text);
            return 1;
        }
    }
    return 0;
}
