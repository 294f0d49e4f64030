/* Decides when to ask a JVM for a fresh perf map. */
#include "session/runtimes/jvm_pace.h"

#include "core/clock.h"
#include "core/util.h"

#define SHORTEST_REST (250 * MILLISECOND)
#define LONGEST_FRUITLESS_REST (8 * SECOND)
#define REST_PER_WORK 50
#define REFRESH_INTERVAL (30 * SECOND)
#define WORTH_WAITING SECOND

/* We look for the answer only this often, so this much of a request's time is our own. */
#define LOOKING_TIME (5 * MILLISECOND)

bool jvm_pace_wants(struct jvm_pace *pace, bool nameless, bool busy, int64_t now)
{
    int64_t waited = now - pace->asked;

    if (!pace->asking && waited >= pace->rest &&
        (nameless || (busy && pace->asked && waited >= REFRESH_INTERVAL))) {
        pace->asking = true;
        pace->asked = now;
    }
    return pace->asking;
}

void jvm_pace_finish(struct jvm_pace *pace, bool fruitful, int64_t now)
{
    /* The first request also waits for the JVM to start listening. */
    int64_t work = pace->rest ? now - pace->asked - LOOKING_TIME : 0;
    int64_t least = fruitful ? 0 : MIN(2 * pace->rest, LONGEST_FRUITLESS_REST);

    pace->rest = MIN(MAX(MAX(least, SHORTEST_REST), REST_PER_WORK * work), REFRESH_INTERVAL);
    pace->asking = false;
}

bool jvm_pace_is_near(const struct jvm_pace *pace, int64_t now)
{
    return pace->asking || pace->asked + pace->rest - now <= WORTH_WAITING;
}
