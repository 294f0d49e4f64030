/* Feeds a live session one simulated minute of 30 sampled threads while some transactions are
 * open, stepping the hub as the engine does. Prints the nanoseconds of CPU time per sample. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "core/util.h"
#include "session/hub.h"

#define THREADS 30
#define BUSY_THREADS 2
#define STACKS 500
#define DEPTH 40
#define TICKS 60000
#define TICKS_PER_STEP 25
#define TICKS_PER_POLL 100

static void count_attached(void *context, struct answer *answer)
{
    *(long *)context += !answer->failure;
    answer_destroy(answer);
}

static double cpu_nanoseconds(void)
{
    struct timespec used = {0};

    (void)clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec * 1e9 + (double)used.tv_nsec;
}

/* Every other one is attached by a client, and the rest are requests that await something. */
static void open_transactions(struct hub *hub, struct session *session, long count)
{
    for (long i = 0; i < count; i++) {
        struct event request = {.type = EVENT_SPAN_BEGIN,
                                .thread = 1,
                                .time = i,
                                .span = {.context = {{(uint64_t)i}, 1}, .name = "", .status = ""}};

        if (i % 2)
            session_emit(session, SOURCE_SPANS, &request);
        else
            hub_submit(hub, &(struct command){.type = COMMAND_ATTACH, .ticket = (uint64_t)i + 1},
                       i);
    }
    session_emit(session, SOURCE_SPANS,
                 &(struct event){.type = EVENT_SWITCH, .thread = 1, .time = count});
    session_quiet(session, SOURCE_SPANS, SECOND);
    (void)hub_step(hub, 0);
}

static void run_tick(struct session *session, int64_t tick, const uint64_t *frames)
{
    for (uint32_t thread = 1; thread <= THREADS; thread++) {
        bool busy = thread <= BUSY_THREADS;
        uint64_t stack = busy ? ((uint64_t)tick * 7919 + thread) % STACKS : thread;
        struct event event = {
            .type = EVENT_SAMPLE,
            .thread = thread,
            .time = tick * MILLISECOND + thread,
            .sample = {frames + stack, stack + 1, DEPTH, busy ? SAMPLE_RUNNING : SAMPLE_EXTERNAL}};

        session_emit(session, SOURCE_SAMPLES, &event);
        event.type = busy ? EVENT_THREAD_TIME : EVENT_THREAD_POLL;
        event.thread_time = (struct event_thread_time){TICKS_PER_POLL * MILLISECOND, 0};
        if (tick % TICKS_PER_POLL == 0 && (busy || thread == THREADS))
            session_emit(session, SOURCE_SYSTEM, &event);
    }
}

static double run_minute(struct hub *hub, struct session *session)
{
    uint64_t frames[STACKS + DEPTH];
    double start = cpu_nanoseconds();

    for (size_t i = 0; i < COUNT_OF(frames); i++)
        frames[i] = 0x1000 * (i + 1);
    for (int64_t tick = 1; tick <= TICKS; tick++) {
        run_tick(session, tick, frames);
        if (tick % TICKS_PER_STEP)
            continue;
        session_quiet(session, SOURCE_SAMPLES, tick * MILLISECOND);
        session_quiet(session, SOURCE_SPANS, tick * MILLISECOND);
        while (hub_step(hub, tick * MILLISECOND))
            continue;
    }
    return (cpu_nanoseconds() - start) / (double)session->history.samples;
}

int main(int argc, char **argv)
{
    long count = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    long attached = 0;
    struct target target = {.host = "", .pid = 1};
    struct error error;

    if (count < 1) {
        fputs("usage: intake TRANSACTIONS SECONDS_OF_HISTORY\n", stderr);
        return 2;
    }

    struct hub_limits limits = {strtol(argv[2], NULL, 10) * SECOND, 128 * MIB};
    struct hub *hub = hub_create(limits, (struct outlet){count_attached, NULL, &attached});
    struct session *session = session_create(&target, demands_create(), limits.memory, 0);
    if (!hub || !session || !session_open(session, SOURCE_SAMPLES, 0, &error) ||
        !session_open(session, SOURCE_SPANS, 0, &error))
        return 1;
    hub_add_session(hub, session);
    open_transactions(hub, session, count);

    double cost = run_minute(hub, session);
    bool all_open = session->transactions.begun == (uint64_t)count && attached == (count + 1) / 2 &&
                    !transactions_has_ended(&session->transactions);
    hub_destroy(hub);
    printf("%f\n", cost);
    return all_open ? 0 : 1;
}
