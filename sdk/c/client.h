/* The one client of a process, and its life: start, stop, fork and exit.
 *
 * The application's threads only ever add to the queue and to the list of calls, under a lock that
 * nobody holds while waiting. The sender thread alone touches the socket. */
#ifndef SDK_CLIENT_H
#define SDK_CLIENT_H

#include <pthread.h>
#include <sys/types.h>

#include "config.h"
#include "queue.h"

#define MILLISECOND 1000000ULL
#define ABANDONED_LIMIT 256
#define MESSAGE_SIZE sizeof((struct flametap_status){0}.message)

/* A socket's name: a path, or '@' and an abstract name. */
#define ADDRESS_SIZE 109

enum phase {
    STOPPED,
    DORMANT, /* started, but without a thread: a forked child that has marked nothing yet */
    RUNNING,
    STOPPING,
};

/* What a span's `internal` holds. The key is 0 once it has ended. */
enum {
    SPAN_KEY,
    SPAN_PARENT,
};

/* A request that waits for its reply. It lives on the stack of the thread that asked. */
struct call {
    struct call *next;
    uint64_t id;
    uint64_t place;         /* in the order of joining the list, which has the newest first */
    struct message request; /* the sender takes its data */
    char *reply;            /* ends with a NUL; NULL if the connection was lost */
    bool done;
};

struct client {
    pthread_mutex_t lock;
    pthread_cond_t work;     /* wakes the sender */
    pthread_cond_t answered; /* wakes those who wait for a reply or for the welcome */
    pthread_t sender;
    _Atomic enum phase phase; /* may be read without the lock */
    struct config config;     /* constant while there is a sender */

    bool open; /* there is a connection, or one is on its way. If not, marks are discarded. */
    bool welcomed;
    bool on_demand;
    struct flametap_status status;

    struct queue queue;
    uint64_t due; /* when the queue is to be sent, or 0 if it is empty */
    struct call *calls;
    uint64_t abandoned[ABANDONED_LIMIT]; /* the ids of calls that were sent and timed out */
    size_t abandoned_count;
    uint64_t last_key, last_id, last_place, random;

    int socket; /* or -1 */
    dev_t socket_device;
    ino_t socket_inode;

    char helper_address[ADDRESS_SIZE]; /* of the last helper that we or a parent started */
    uid_t helper_user;
    bool helper_inherited;
};

/* What each thread knows of itself. It is zero again in a forked child. */
struct thread {
    uint32_t id;
    uint64_t running; /* the key of the span that it last entered */
};

extern struct client client;
extern _Thread_local struct thread this_thread;

uint64_t clock_now(void);

void client_lock(void);
void client_unlock(void);

/* The rest need the lock. */

/* Gives a dormant client its thread. */
void client_rouse(void);

/* False once the deadline has passed. The caller is not cancelled meanwhile. */
bool client_wait(pthread_cond_t *condition, uint64_t deadline);

/* Closes the socket, discards the marks, and fails the calls. */
void client_disconnect(void);

#endif
