/* Does one unusual thing to itself, named by its first argument. Before that, after it, and between
 * its parts, it prints "ready" and waits for a line. It is built at a fixed address, so that its
 * code is in the same place after an exec. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include <sys/wait.h>

#include "../native/work.h"

#define MS 300
#define CHILDREN 80
#define CHILD_MS 5
#define NOBODY 65534

static char **words;

static void work(void)
{
    repeat(outer, MS);
}

static void wait_for_input(void)
{
    dprintf(STDOUT_FILENO, "ready\n");
    (void)getchar();
}

static void write_map(const void *start, size_t size, const char *name)
{
    char path[64];

    (void)snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());

    FILE *map = fopen(path, "w");
    require(map != NULL, path);
    (void)fprintf(map, "%lx %zx %s\n", (unsigned long)start, size, name);
    require(fclose(map) == 0, path);
}

static void fork_children(void)
{
    for (int i = 0; i < CHILDREN; i++) {
        pid_t child = fork();

        if (child == 0) {
            repeat(outer, CHILD_MS);
            _exit(0);
        }
        (void)waitpid(child, NULL, 0);
    }
}

/* Whenever a profiler lists its children, one of them has ended and shows no program. */
static void forks_beside_a_zombie(void)
{
    if (fork() == 0)
        _exit(0);
    fork_children();
}

static void forks_unwaited(void)
{
    (void)signal(SIGCHLD, SIG_IGN);
    fork_children();
    fork_children();
}

static void *work_on_input(void *unused)
{
    wait_for_input();
    work();
    wait_for_input();
    return unused;
}

static void *run_again(void *unused)
{
    (void)execl(words[0], words[0], "work", (char *)NULL);
    return unused;
}

static void start_thread(void *(*run)(void *))
{
    pthread_t thread;

    require(pthread_create(&thread, NULL, run, NULL) == 0, "pthread_create");
}

static void leaves_first(void)
{
    start_thread(work_on_input);
    pthread_exit(NULL);
}

static void execs_from_thread(void)
{
    start_thread(run_again);
    (void)pause();
}

static void execs_with_map(void)
{
    write_map((const void *)spin, 64, "of_the_old_program");
    wait_for_input();
    (void)run_again(NULL);
}

static void drops_root(void)
{
    const void *slots = slots_start();

    require(setuid(NOBODY) == 0, "setuid");
    write_map(slots, SLOT_SIZE, "compiled_as_nobody");
    slot_run(0, MS);
}

static void run_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    void *entry = library ? dlsym(library, "enter") : NULL;

    require(entry != NULL, path);
    repeat((void (*)(void))entry, MS);
    (void)dlclose(library);
}

/* The library is replaced in place in between. */
static void reloads(void)
{
    run_library(words[2]);
    wait_for_input();
    run_library(words[2]);
}

int main(int count, char **given)
{
    static const struct {
        const char *name;
        void (*act)(void);
    } acts[] = {{"work", work},
                {"forks", forks_beside_a_zombie},
                {"forks-unwaited", forks_unwaited},
                {"leaves-first", leaves_first},
                {"execs-from-thread", execs_from_thread},
                {"execs-with-map", execs_with_map},
                {"drops-root", drops_root},
                {"reloads", reloads}};

    words = given;
    for (size_t i = 0; count > 1 && i < sizeof acts / sizeof *acts; i++) {
        if (strcmp(given[1], acts[i].name) == 0) {
            wait_for_input();
            acts[i].act();
            wait_for_input();
            return 0;
        }
    }
    return 2;
}
