/* A C program that acts on cues, as ../README.md describes. Its arguments only mark it. */
#include "timing.h"
#include "work.h"

#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_WORKERS = 16,
    REQUEST_MS = 5,
};

static FILE *workers[MAX_WORKERS];
static long worker_count;

long take_number(char **words)
{
    return strtol(*words, words, 10);
}

pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;

    require(pthread_create(&thread, NULL, run, argument) == 0, "pthread_create");
    return thread;
}

struct job {
    long ms;
    pid_t thread;
};

static void *run_job(void *argument)
{
    struct job *job = argument;

    job->thread = gettid();
    prctl(PR_SET_NAME, "job");
    repeat(outer, (double)job->ms);
    return NULL;
}

static long on_new_thread(long ms)
{
    struct job job = {.ms = ms};

    pthread_join(start_thread(run_job, &job), NULL);
    return job.thread;
}

/* Without a pause in milliseconds it never wakes. */
static void *run_parked(void *argument)
{
    const long *pause_ms = argument;

    while (*pause_ms) {
        usleep((useconds_t)*pause_ms * 1000);
        outer();
    }
    for (;;)
        pause();
    return NULL;
}

static long cue_split(char *words)
{
    return repeat(outer, (double)take_number(&words));
}

static long cue_step(char *words)
{
    static const struct {
        const char *name;
        void (*step)(void);
    } steps[] = {{" libc", search_memory},
                 {" kernel", read_zeroes},
                 {" vdso", read_clock},
                 {" templates", call_templates}};
    long ms = take_number(&words);

    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        if (strcmp(words, steps[i].name) == 0)
            repeat(steps[i].step, (double)ms);
    }
    return 0;
}

static long cue_thread(char *words)
{
    return on_new_thread(take_number(&words));
}

static long cue_requests(char *words)
{
    for (long count = take_number(&words); count > 0; count--)
        on_new_thread(REQUEST_MS);
    return 0;
}

static long cue_park(char *words)
{
    long count = take_number(&words);
    long *pause_ms = malloc(sizeof *pause_ms);

    require(pause_ms != NULL, "malloc");
    *pause_ms = take_number(&words);
    do
        start_thread(run_parked, pause_ms);
    while (--count > 0);
    return 0;
}

static pid_t fork_as(pid_t pid)
{
    struct clone_args wish = {
        .exit_signal = SIGCHLD, .set_tid = (unsigned long)&pid, .set_tid_size = 1};

    return (pid_t)syscall(SYS_clone3, &wish, sizeof wish);
}

static long cue_fork(char *words)
{
    pid_t wanted = (pid_t)take_number(&words);
    int ends[2];

    require(!*words && worker_count < MAX_WORKERS, "fork");
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0, "socketpair");
    pid_t pid = wanted ? fork_as(wanted) : fork();
    require(pid >= 0, "fork");
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(ends[1], STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        close(ends[0]);
        close(ends[1]);
        return -1;
    }
    close(ends[1]);
    workers[worker_count++] = fdopen(ends[0], "r");
    return pid;
}

static long cue_worker(char *words)
{
    long index = take_number(&words);
    char answer[32];

    require(index >= 0 && index < worker_count, "worker");
    dprintf(fileno(workers[index]), "%s\n", words + 1);
    require(fgets(answer, sizeof answer, workers[index]) != NULL, "worker");
    return strtol(answer, NULL, 10);
}

static long cue_reap(char *words)
{
    pid_t pid = (pid_t)take_number(&words);

    require(pid > 0 && kill(pid, SIGKILL) == 0, "kill");
    return waitpid(pid, NULL, 0);
}

static long cue_jail(char *words)
{
    uid_t user = (uid_t)take_number(&words);

    require(chroot(words + 1) == 0 && chdir("/") == 0 && setuid(user) == 0, "jail");
    return 0;
}

static long cue_exec(char *words)
{
    return execl(words + 1, words + 1, (char *)NULL);
}

static long cue_exit(char *words)
{
    exit((int)take_number(&words));
}

static long cue_slots(char *words)
{
    if (*words)
        announce_jitdump(words + 1);
    return (long)slots_start();
}

static long cue_run(char *words)
{
    long slot = take_number(&words);
    struct timespec began;

    clock_gettime(CLOCK_MONOTONIC, &began);
    slot_run((unsigned)slot, (double)take_number(&words));
    return began.tv_sec * 1000000000 + began.tv_nsec;
}

/* Each returns its answer, or a negative number for none. */
static const struct {
    const char *name;
    long (*act)(char *words);
} cues[] = {
    {"split", cue_split},       /* MS: gives the number of rounds */
    {"step", cue_step},         /* MS libc|kernel|vdso|templates */
    {"thread", cue_thread},     /* MS: splits on a new thread, and gives its id */
    {"requests", cue_requests}, /* COUNT: a short-lived thread for each, one after the other */
    {"park", cue_park},         /* COUNT [PAUSE_MS]: threads that stay, and work between pauses */
    {"fork", cue_fork},         /* [PID]: a worker, which ends with us; gives its pid */
    {"worker", cue_worker},     /* INDEX CUE: passes the cue on */
    {"reap", cue_reap},         /* PID: kills that worker, and frees its pid */
    {"jail", cue_jail},         /* USER ROOT: moves into that root, and becomes that user */
    {"exec", cue_exec},         /* PATH */
    {"exit", cue_exit},         /* STATUS */
    {"slots", cue_slots},       /* [JITDUMP]: gives the address of the first slot */
    {"run", cue_run},           /* SLOT MS: gives the monotonic time at which it began */
    {"parts", cue_parts},
    {"naps", cue_naps},       /* COUNT: sleeps for a millisecond each; gives its CPU time */
    {"jam", cue_jam},         /* COUNT: threads that wait for a lock for ever */
    {"compete", cue_compete}, /* MS: two spin on one CPU; gives id, wall, CPU, switches of each */
    {"rally", cue_rally},     /* MS PERIOD_NS: the same two wake each other once a period */
    {"sort", cue_sort},       /* MS [N]: in qsort, with a wait every N comparisons; gives rounds */
    {"descend", cue_descend}, /* FRAMES MS: computes below frames of 4 KB each */
    {"garbage", cue_garbage}, /* COUNT: rounds with garbage in every register and on the stack */
};

static long obey(char *line)
{
    size_t length = strcspn(line, " ");

    for (size_t i = 0; i < sizeof cues / sizeof *cues; i++) {
        if (strlen(cues[i].name) == length && strncmp(line, cues[i].name, length) == 0)
            return cues[i].act(line + length);
    }
    fprintf(stderr, "no such cue: %s\n", line);
    exit(2);
}

int main(void)
{
    char line[4096];

    /* What was read ahead would be lost to an exec, and obeyed twice after a fork. */
    setvbuf(stdin, NULL, _IONBF, 0);
    dprintf(STDOUT_FILENO, "ready\n");
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        long answer = obey(line);
        if (answer >= 0)
            dprintf(STDOUT_FILENO, "%ld\n", answer);
    }
    return 0;
}
