/* The sample service's threads, and the load that shifts among them. */
#include "bridge/commands/demo_service.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "bridge/commands/commands.h"
#include "bridge/commands/demo_library.h"
#include "core/clock.h"
#include "core/thread.h"
#include "core/util.h"

#define PHASE_LENGTH (4 * SECOND)
#define PHASES 3
#define PARENT_CHECK_PERIOD (100 * MILLISECOND)

static const struct role {
    const char *thread_name;
    void (*handle)(struct library *library);
    int percent[PHASES]; /* of a core */
} roles[] = {
    {"search", handle_search, {30, 10, 12}},
    {"thumbnails", handle_thumbnail, {12, 32, 8}},
    {"backup", handle_backup, {8, 8, 30}},
};

struct worker {
    const struct role *role;
    struct library *library;
    const atomic_bool *stopping;
    int64_t start;
    pthread_t thread;
};

static void rest(int64_t length)
{
    (void)nanosleep(&(struct timespec){.tv_sec = length / SECOND, .tv_nsec = length % SECOND},
                    NULL);
}

static void *serve_requests(void *argument)
{
    struct worker *worker = argument;

    while (!atomic_load(worker->stopping)) {
        int64_t began = clock_now();
        int percent = worker->role->percent[(began - worker->start) / PHASE_LENGTH % PHASES];

        worker->role->handle(worker->library);

        /* A request that was stopped for a minute must not earn ten minutes of rest. */
        rest(MIN((clock_now() - began) * (100 - percent) / percent, SECOND / 4));
    }
    return NULL;
}

static bool start_worker(struct worker *worker, struct error *error)
{
    worker->library = library_create();
    if (!worker->library)
        return error_no_memory(error);
    if (thread_start(&worker->thread, worker->role->thread_name, serve_requests, worker, error))
        return true;
    free(worker->library);
    return false;
}

int demo_service_main(void)
{
    struct worker workers[COUNT_OF(roles)];
    atomic_bool stopping = false;
    pid_t parent = getppid();
    struct error error;
    size_t started = 0;
    sigset_t endings;

    (void)sigemptyset(&endings);
    (void)sigaddset(&endings, SIGINT);
    (void)sigaddset(&endings, SIGTERM);
    (void)pthread_sigmask(SIG_BLOCK, &endings, NULL);
    for (; started < COUNT_OF(roles); started++) {
        workers[started] =
            (struct worker){.role = &roles[started], .stopping = &stopping, .start = clock_now()};
        if (!start_worker(&workers[started], &error))
            break;
    }
    while (started == COUNT_OF(roles) && getppid() == parent &&
           sigtimedwait(&endings, NULL, &(struct timespec){.tv_nsec = PARENT_CHECK_PERIOD}) < 0)
        continue;
    atomic_store(&stopping, true);
    for (size_t i = 0; i < started; i++) {
        (void)pthread_join(workers[i].thread, NULL);
        free(workers[i].library);
    }
    return started == COUNT_OF(roles) ? 0 : command_fail(&error);
}
