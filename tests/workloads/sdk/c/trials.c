/* What applications do to a library that lives in their process. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../native/work.h"
#include "driver.h"

#define THREADS 4

/* enter H: with H left out, it leaves. */
void do_enter(const char **words)
{
    if (words[0])
        flametap_enter(handle(words[0]));
    else
        flametap_leave();
    printf("ok");
}

/* push KIND WEIGHT DEPTH FUNCTION: FUNCTION in main in main... Gives the errno value. */
void do_push(const char **words)
{
    size_t depth = (size_t)number(words[2]);
    struct flametap_frame *frames = calloc(depth + 1, sizeof *frames);

    require(frames != NULL, "calloc");
    frames[0] = (struct flametap_frame){.function = words[3], .file = "app.lua", .line = 7};
    for (size_t i = 1; i < depth; i++)
        frames[i] = (struct flametap_frame){.function = "main", .module = "host", .native = true};
    printf("ok %d", -flametap_push(FLAMETAP(sample, .frames = frames, .depth = depth,
                                            .kind = number(words[0]), .weight = number(words[1]))));
    flametap_pushed(0);
    free(frames);
}

/* restart PUSHES DELAY_MS: gives the errno values of starting twice. */
void do_restart(const char **words)
{
    const struct flametap_options *options = FLAMETAP(
        options, .sampler = "lua", .pushes = number(words[0]), .push_delay_ms = number(words[1]));

    flametap_stop();
    printf("ok %d", -flametap_start(options));
    printf(" %d", -flametap_start(options));
}

/* Begins with the options of an older and of a newer header, and gives the two span ids. */
void do_sizes(const char **words)
{
    struct {
        struct flametap_span_options known;
        char more[64];
    } options = {.known.span_id = words[0]};
    const size_t sizes[] = {offsetof(struct flametap_span_options, span_id), sizeof options};
    struct flametap_span span;

    printf("ok");
    for (int i = 0; i < 2; i++) {
        options.known.size = sizes[i];
        flametap_begin(&span, NULL, &options.known);
        flametap_end(&span, NULL, false);
        printf(" %s", span.id);
    }
}

static void *ask_for_own_profiles(void *count)
{
    for (long left = *(long *)count; left > 0; left--) {
        struct flametap_span span;

        flametap_begin(&span, "crowd", NULL);
        flametap_end(&span, NULL, false);

        char *profile = fetch(&span, 0);

        require(strcmp(profile, span.id) == 0, "its own profile");
        free(profile);
    }
    return NULL;
}

/* crowd COUNT: threads each ask for that many profiles, which must read as their span ids. */
void do_crowd(const char **words)
{
    pthread_t threads[THREADS];
    long count = number(words[0]);

    for (int i = 0; i < THREADS; i++)
        require(!pthread_create(&threads[i], NULL, ask_for_own_profiles, &count), "a thread");
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("ok");
}

static void *hold_the_lock_often(void *done)
{
    while (!*(atomic_bool *)done)
        flametap_set_name(NULL, NULL);
    return NULL;
}

/* fork COUNT: while another thread is in the library, forks children that each end span 0, make a
 * transaction, and get its profile. Gives their pids. */
void do_fork(const char **words)
{
    atomic_bool done = false;
    pthread_t busy;

    require(!pthread_create(&busy, NULL, hold_the_lock_often, &done), "a thread");
    printf("ok");
    for (long left = number(words[0]); left > 0; left--) {
        int status;
        pid_t child = fork();

        if (child == 0) {
            struct flametap_span span;

            flametap_end(handle("0"), "child", false);
            flametap_begin(&span, "child", NULL);
            flametap_end(&span, NULL, false);
            free(fetch(&span, 0));
            flametap_stop();
            _exit(0);
        }
        require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "a child");
        printf(" %d", child);
    }
    done = true;
    pthread_join(busy, NULL);
}

/* Starts anew with a descriptor open. Gives whether wait() then has a child, and whether SIGCHLD
 * came. */
void do_wait(const char **words)
{
    sigset_t signals;

    require(open(words[0], O_RDONLY | O_CREAT, 0600) >= 0, words[0]);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    flametap_stop();
    require(!flametap_start(NULL) && !flametap_wait(NULL, PATIENCE_MS), "starting");
    sigpending(&signals);
    printf("ok %d %d", waitpid(-1, NULL, WNOHANG) != -1, sigismember(&signals, SIGCHLD));
}

/* steal FD: replaces that descriptor with a copy of standard output. */
void do_steal(const char **words)
{
    require(dup2(STDOUT_FILENO, (int)number(words[0])) >= 0, "dup2");
    printf("ok");
}

static void *ask_when_cancelled(void *error)
{
    struct flametap_result result;

    pthread_cancel(pthread_self());
    *(int *)error = -flametap_profile(handle("0"), FLAMETAP(request, .timeout_ms = 20), &result);
    pthread_testcancel();
    return NULL;
}

/* Gives the errno value that a cancelled thread got for span 0's profile. */
void do_cancel(const char **words)
{
    pthread_t thread;
    int error = -1;

    (void)words;
    require(!pthread_create(&thread, NULL, ask_when_cancelled, &error), "a thread");
    pthread_join(thread, NULL);
    printf("ok %d", error);
}
