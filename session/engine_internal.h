/* What the engine's thread shares with the calls that post to it. */
#ifndef SESSION_ENGINE_INTERNAL_H
#define SESSION_ENGINE_INTERNAL_H

#include "session/engine.h"
#include "session/recordings/remotes.h"

#define MAX_LINES 64

enum message_type {
    MESSAGE_COMMAND,
    MESSAGE_BEGIN,
    MESSAGE_DELIVERIES,
    MESSAGE_EXPECT,
    MESSAGE_HOLD,
    MESSAGE_END,
    MESSAGE_OPEN,
    MESSAGE_BYTES,
    MESSAGE_EVENTS,
    MESSAGE_QUIET,
    MESSAGE_CLOSE,
    MESSAGE_KEEP,
    MESSAGE_LIMITS,
    MESSAGE_LABELS,
    MESSAGE_GREET,
    MESSAGE_MARKS,
    MESSAGE_PART,
    MESSAGE_HEARD,
    MESSAGE_FLEET,
    MESSAGE_BATCHES,
};

struct message {
    struct letter letter;
    enum message_type type;
    struct inlet inlet;
    int64_t time;
    uint64_t client; /* of an SDK */
    union {
        struct command command;
        struct {
            struct target target;
            struct demands *demands;
        };
        struct event_batch batch;
        struct buffer deliveries;
        struct buffer batches;
        struct {
            struct keep_rules rules;
            size_t keep_memory;
        };
        struct hello hello;
        struct hub_limits limits;
        bool expected;
        size_t size;
    };
    uint8_t bytes[];
};

struct engine {
    struct mailbox inbox;
    pthread_t thread;
    atomic_uint_fast64_t last_session;
    atomic_size_t targets; /* the seats that are taken */
    atomic_size_t most_targets;
    atomic_size_t most_open; /* transactions of a session */
    atomic_bool stopping;
    atomic_bool awaited;
    int awaited_signal; /* an eventfd, readable while `awaited` */
    atomic_int_fast64_t due;
    atomic_int_fast64_t streams_due;
    int due_signal;
    struct mailbox lines[MAX_LINES];
    size_t line_count;
    struct vitals_board board;
    uint64_t left_lines[MAX_LINES]; /* the last ticket of each */
    size_t left_count;
    struct greeter greeter;
    atomic_bool times_intake;
    atomic_int_fast64_t intake_time;

    /* The rest belongs to the thread. */
    struct hub *hub;
    struct hub_limits limits;
    struct table sessions;   /* id -> struct session, while it lasts */
    struct table clients;    /* id -> that of its session */
    struct remotes *remotes; /* NULL unless it reads a fleet */
    bool fleet_overflowed;
    int64_t wall_offset;
};

void engine_free_deliveries(struct buffer *deliveries);
void engine_free_batches(struct buffer *batches);

#endif
