#include "client.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "dial.h"
#include "sender.h"

#define SECOND (1000 * MILLISECOND)
#define NOT_STARTED "flametap_start() has not been called"

struct client client = {
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .status.message = NOT_STARTED,
    .socket = -1,
};
_Thread_local struct thread this_thread;

static int fork_error;

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static struct timespec as_timespec(uint64_t time)
{
    return (struct timespec){.tv_sec = (time_t)(time / SECOND), .tv_nsec = (long)(time % SECOND)};
}

uint64_t clock_now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

void client_lock(void)
{
    pthread_mutex_lock(&client.lock);
}

void client_unlock(void)
{
    pthread_mutex_unlock(&client.lock);
}

bool client_wait(pthread_cond_t *condition, uint64_t deadline)
{
    struct timespec until = as_timespec(deadline);
    int cancel;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);

    int error = pthread_cond_timedwait(condition, &client.lock, &until);

    pthread_setcancelstate(cancel, NULL);
    return error == 0;
}

void client_disconnect(void)
{
    dial_close();
    queue_clear(&client.queue);
    client.due = client.abandoned_count = 0;
    client.open = client.welcomed = client.on_demand = false;
    for (struct call *call = client.calls; call; call = call->next)
        call->done = true;
    pthread_cond_broadcast(&client.answered);
}

/* The thread is born with all signals blocked, so that it never takes one of the application's. */
static int start_sender(void)
{
    sigset_t all, before;
    int saved = errno;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    int error = pthread_create(&client.sender, NULL, sender_run, NULL);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = saved;
    snprintf(client.status.message, MESSAGE_SIZE, "%s",
             error ? "cannot start a thread" : "no bridge has answered yet");
    if (error)
        return -error;
    client.phase = RUNNING;
    client.open = true;
    return 0;
}

void client_rouse(void)
{
    if (client.phase == DORMANT)
        start_sender();
}

/* What no two processes may share. */
static void become_own(void)
{
    pthread_condattr_t monotonic;
    int saved = errno;

    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&client.work, &monotonic);
    pthread_cond_init(&client.answered, &monotonic);
    pthread_condattr_destroy(&monotonic);
    if (getrandom(&client.random, sizeof client.random, GRND_NONBLOCK) != sizeof client.random)
        client.random += read_clock(CLOCK_REALTIME) ^ (uint64_t)getpid() << 40;
    errno = saved;
}

/* Most children only call exec(), so this starts no thread, and allocates and frees nothing. */
static void after_fork_in_child(void)
{
    int cancel;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
    become_own();
    this_thread = (struct thread){0};
    client.calls = NULL;
    client.helper_inherited = client.helper_address[0];
    client_disconnect();
    client.phase = client.phase == RUNNING || client.phase == DORMANT ? DORMANT : STOPPED;
    client_unlock();
    pthread_setcancelstate(cancel, NULL);
}

/* Before the application's own constructors, which in a static program may call us. */
__attribute__((constructor(101))) static void on_load(void)
{
    become_own();
    fork_error = pthread_atfork(client_lock, client_unlock, after_fork_in_child);
}

/* A program that calls exit() in a signal handler may have been interrupted with the lock held. */
__attribute__((destructor(101))) static void on_unload(void)
{
    struct timespec until = as_timespec(read_clock(CLOCK_REALTIME) + SECOND);

    if (pthread_mutex_timedlock(&client.lock, &until) == 0) {
        client_unlock();
        flametap_stop();
    }
}

static void release(void)
{
    config_free(&client.config);
    queue_free(&client.queue);
    client.helper_address[0] = '\0';
    client.helper_inherited = false;
    client.phase = STOPPED;
}

int flametap_start(const struct flametap_options *options)
{
    struct config config;
    int error = fork_error ? -fork_error : config_init(&config, options);

    if (error)
        return error;
    client_lock();
    if (client.phase != STOPPED) {
        config_free(&config);
        error = -EALREADY;
    } else {
        client.config = config;
        error = queue_init(&client.queue) ? start_sender() : -ENOMEM;
        if (error)
            release();
    }
    client_unlock();
    return error;
}

void flametap_stop(void)
{
    int cancel;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
    client_lock();

    enum phase phase = client.phase;

    if (phase == RUNNING) {
        client.phase = STOPPING;
        pthread_cond_signal(&client.work);
        client_unlock();
        pthread_join(client.sender, NULL);
        client_lock();
    }
    if (phase == RUNNING || phase == DORMANT) {
        release();
        snprintf(client.status.message, MESSAGE_SIZE, NOT_STARTED);
    }
    client_unlock();
    pthread_setcancelstate(cancel, NULL);
}
