/* Decides how a family is sampled. */
#include "session/kernel/tuning.h"

#include "core/clock.h"
#include "core/util.h"

#define WINDOW SECOND

/* Threads that live for a few milliseconds are sampled well at this period, and not at all at ten
 * times it. It is used while this many end in a window and leave this much time unsampled. */
#define FINE_PERIOD MILLISECOND
#define CHURN_EXITS 5
#define CHURN_MISSED (30 * MILLISECOND)
#define CHURN_PROCESSES 10
#define CALM_TIME (30 * SECOND)

/* A record has at most 64 KB. A ring must hold RING_TIME of them. It had better hold
 * AMPLE_RING_TIME, and passes its usual size to hold SAFE_RING_TIME: a busy machine keeps its
 * reader waiting. */
#define SMALL_COPY (2 * KIB)
#define USUAL_COPY (32 * KIB)
#define LARGEST_COPY (60 * KIB)
#define RING_TIME (30 * MILLISECOND)
#define SAFE_RING_TIME (100 * MILLISECOND)
#define AMPLE_RING_TIME (200 * MILLISECOND)
#define LARGE_RING (4 * MIB)
#define LARGEST_RING (16 * MIB)
#define CUT_STACKS 2
#define CUT_PERCENT 1
#define COPY_GROWTH 8
#define EASY_STACKS 500

/* Stacks are taken at this many switches a second, and of this many bytes, at the most. */
#define SWITCH_SAMPLES 2000
#define SWITCH_BYTES (48 * MIB)
#define SHORTEST_MEASURE (5 * MILLISECOND)
#define LARGEST_EVERY 32749
#define SUMMING_RATE 10000

size_t tuning_ring_size(int64_t period, bool wall)
{
    size_t ample = MIN((size_t)(AMPLE_RING_TIME / period) * USUAL_COPY, LARGE_RING);
    size_t safe = MIN((size_t)(SAFE_RING_TIME / period) * USUAL_COPY, LARGEST_RING);

    return MAX(wall ? LARGE_RING : ample, safe);
}

static uint32_t fit_copy(const struct tuning *tuning, size_t wanted)
{
    size_t samples = (size_t)MAX(RING_TIME / tuning->choice.period, 4);

    return (uint32_t)(MIN(wanted, tuning->ring_size / samples) & ~(size_t)7);
}

struct tuning tuning_make(int64_t period, uint32_t copy, size_t ring_size, int64_t now)
{
    struct tuning tuning = {.choice = {.period = period, .every = 1},
                            .asked_period = period,
                            .ring_size = ring_size,
                            .window = now,
                            .reviewed = now,
                            .may_shrink = !copy};

    tuning.choice.copy = fit_copy(&tuning, copy ? copy : USUAL_COPY);
    return tuning;
}

bool tuning_ask(struct tuning *tuning, int64_t period)
{
    if (period == tuning->asked_period)
        return false;
    tuning->choice.period = tuning->asked_period = period;
    tuning->choice.copy = fit_copy(tuning, tuning->choice.copy);
    return true;
}

void tuning_resume(struct tuning *tuning, int64_t now)
{
    tuning->counts = tuning->reviewed_counts = (struct tuning_counts){0};
    tuning->window = tuning->reviewed = now;
}

static void review_period(struct tuning *tuning, bool cheap, int64_t now)
{
    const struct tuning_counts *counts = &tuning->counts;
    int64_t *period = &tuning->choice.period;
    bool threads_vanish = counts->exits >= CHURN_EXITS && counts->missed >= CHURN_MISSED &&
                          (int64_t)counts->exits * *period >= counts->missed / 4;

    if (counts->exits >= CHURN_EXITS)
        tuning->churned = now;
    if (cheap && (threads_vanish || counts->unseen_processes >= CHURN_PROCESSES))
        *period = MIN(*period, FINE_PERIOD);
    else if (now - tuning->churned > CALM_TIME)
        *period = tuning->asked_period;
}

static void review_copy(struct tuning *tuning, bool cheap)
{
    const struct tuning_counts *counts = &tuning->counts;
    size_t wanted = tuning->choice.copy;
    bool easy = counts->copy_needed <= SMALL_COPY / 2 && !counts->stacks_cut;

    tuning->easy_stacks =
        easy ? tuning->easy_stacks + counts->stacks - tuning->reviewed_counts.stacks : 0;
    if (counts->stacks_cut >= CUT_STACKS &&
        100 * counts->stacks_cut > CUT_PERCENT * counts->stacks) {
        wanted = MIN(COPY_GROWTH * wanted, LARGEST_COPY);
        tuning->may_shrink = false;
    } else if (cheap && tuning->may_shrink && tuning->easy_stacks >= EASY_STACKS) {
        wanted = MIN(wanted, SMALL_COPY);
    }
    tuning->choice.copy = fit_copy(tuning, wanted);
}

/* A loop that waits in a few places in turn would always be caught in the same one by a number
 * that shares a factor with theirs. */
static uint32_t prime_from(double least)
{
    uint32_t number = (uint32_t)MIN(MAX(least, 5), LARGEST_EVERY);

    for (uint32_t factor = 2; factor * factor <= number; factor++) {
        if (number % factor == 0) {
            number++;
            factor = 1;
        }
    }
    return number;
}

static double per_second(uint64_t count, int64_t time)
{
    return (double)count * SECOND / (double)MAX(time, SHORTEST_MEASURE);
}

/* A burst may use up a whole window's stacks before any are left out, unless it floods the rings.
 */
static void review_switches(struct tuning *tuning, int64_t now)
{
    uint64_t switches = tuning->counts.switches;
    int64_t elapsed = now - tuning->window;
    double most = MIN(SWITCH_SAMPLES, (double)SWITCH_BYTES / MAX(tuning->choice.copy, 1));
    double rate = per_second(switches, MAX(elapsed, WINDOW));
    double lately = per_second(switches - tuning->reviewed_counts.switches, now - tuning->reviewed);
    uint32_t *every = &tuning->choice.every;

    if (rate > most * *every || (tuning->counts.lost && lately > most * *every))
        *every = prime_from(2 * MAX(rate, lately) / most);
    else if (elapsed >= WINDOW && rate < most * 3 / 4)
        *every = 1;
    else if (elapsed >= WINDOW && 10 * rate < most * *every)
        *every = prime_from(2 * rate / most);
    tuning->summing = *every * most > 2 * SUMMING_RATE;
}

bool tuning_review(struct tuning *tuning, bool cheap, int64_t now)
{
    struct tuning_choice before = tuning->choice;
    int64_t elapsed = now - tuning->window;

    review_period(tuning, cheap, now);
    review_copy(tuning, cheap);
    review_switches(tuning, now);

    bool changed = before.period != tuning->choice.period || before.copy != tuning->choice.copy ||
                   before.every != tuning->choice.every;
    if (changed || elapsed >= WINDOW) {
        tuning->counts = (struct tuning_counts){0};
        tuning->window = now;
    }
    tuning->reviewed = now;
    tuning->reviewed_counts = tuning->counts;
    return changed;
}
