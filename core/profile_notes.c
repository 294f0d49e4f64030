/* What a person should know about a profile. */
#include "core/profile.h"

#include <inttypes.h>

#include "core/heap.h"
#include "core/units.h"
#include "core/util.h"

/* Starting a sampler takes a moment, which is not worth a note. */
#define NEARLY_COVERED 0.99

/* The share of time in stacks whose function at the leaf has no name. */
static double unnamed_share(const struct profile *profile)
{
    double unnamed = 0;

    for (size_t i = 0; i < profile_row_count(profile); i++) {
        const struct profile_row *row = profile_row(profile, i);

        if (profile_frame(profile, profile_leaf_function(profile, row->stack))->kind ==
            FRAME_UNKNOWN)
            unnamed += (double)row->weight.time;
    }
    return unnamed / (double)MAX(profile_total(profile).time, 1);
}

bool profile_check_coverage(const struct profile *profile, struct error *error)
{
    return !profile->transactions || profile->coverage.not_profiled < profile->transactions ||
           error_set(error, ERROR_NOT_PROFILED,
                     "not profiled: %s ran while %s was not being sampled; see --schedule, or "
                     "demand that kind first",
                     profile->transactions == 1 ? "the transaction" : "all those transactions",
                     kind_name(profile->kind));
}

static void write_coverage(const struct profile *profile, struct buffer *out)
{
    const struct coverage *coverage = &profile->coverage;
    struct error error;

    if (!profile_check_coverage(profile, &error))
        buffer_printf(out, "%s\n", error.text);
    else if (coverage->not_profiled)
        buffer_printf(out,
                      "%" PRIu64 " of its %" PRIu64 " transactions are not profiled, because %s "
                      "was not being sampled while they ran\n",
                      coverage->not_profiled, profile->transactions, kind_name(profile->kind));
    else if (coverage_share(coverage) < NEARLY_COVERED)
        buffer_printf(out,
                      "%s was sampled for %.0f%% of this time (%s of %s); the remainder is not "
                      "profiled, and need not have been idle\n",
                      kind_name(profile->kind), 100 * coverage_share(coverage),
                      units_write_duration(coverage->sampled).text,
                      units_write_duration(coverage->time).text);
}

void profile_write_notes(const struct profile *profile, struct buffer *out)
{
    static const struct {
        enum profile_flag flag;
        const char *note;
    } notes[] = {
        {PROFILE_CPU_FROM_THREADS, "CPU time is an estimate, from each thread's own CPU time"},
        {PROFILE_CPU_FROM_STATE, "CPU time is an estimate: the time spent in managed code"},
        {PROFILE_NO_WAITS,
         "waits were not followed, so they have no stacks; start Flametap with --kind wall"},
        {PROFILE_BARE_WAITS,
         "short waits have no stacks, because sampling context switches takes root or CAP_PERFMON"},
        {PROFILE_FAST_WAITS,
         "some waits have no stacks, because they came too fast to sample them all"},
        {PROFILE_CPU_MISSED, "[unsampled] is CPU time that no sample caught: in short-lived "
                             "threads, or in the kernel where we may not sample it"},
        {PROFILE_SAMPLER_OFF, "the runtime's sampler was off for some of this time, because it "
                              "runs only while a sampled transaction is open"},
        {PROFILE_NO_SUCH_KIND, "a target has no events of this kind: only a .NET runtime gives "
                               "them, and a file has them only if they were recorded"},
        {PROFILE_TARGET_ENDED, "a target ended within this time, and counts up to its end"},
        {PROFILE_BEFORE_HISTORY, "the time asked for begins before history does"},
        {PROFILE_WINDOWED, "requests were too many to trace them all, and were traced in windows"},
        {PROFILE_CROWDED_OUT, "transactions were too many to hold, so the older ones are missing; "
                              "ask for less time, or raise --memory"},
        {PROFILE_WITHHELD, "a bridge sent only some of its transactions, so the others are "
                           "missing; give its fleet sink transactions=all, and no filter"},
        {PROFILE_INCOMPLETE, "a transaction is incomplete: part of it was not traced"},
        {PROFILE_ORDER_LOST,
         "it is too long or too old to be all in order of time; the rest is merged by stack, and "
         "comes last"},
        {PROFILE_LINKS_LOST, "it has too many transactions to tell them all apart, so some samples "
                             "lack their ids and tags"},
        {PROFILE_ONLY_END, "it did not all fit in memory, so the query saw only its end"},
        {PROFILE_COARSE,
         "it has too many stacks, so the lightest end early, in [other]; focus on a "
         "function to see all of its own"},
        {PROFILE_NO_TRANSACTION,
         "no transaction in history matches; names and tags must be exact, and there are none "
         "without --requests or an SDK"},
        {PROFILE_NO_FOCUS,
         "no stack has the function in focus; give its whole name, as top shows it"},
    };

    write_coverage(profile, out);
    for (size_t i = 0; i < COUNT_OF(notes); i++) {
        if (profile->flags & notes[i].flag)
            buffer_printf(out, "%s\n", notes[i].note);
    }
    for (enum loss loss = 0; loss < LOSS_COUNT; loss++) {
        if (profile->losses.count[loss])
            buffer_printf(out, "%" PRIu64 " %s\n", profile->losses.count[loss], loss_meaning(loss));
    }

    if (heap_failed_since(profile->start))
        buffer_printf(out, "Flametap has run out of memory, so samples, names or transactions may "
                           "be missing\n");
    if (profile->idle_threads)
        buffer_printf(
            out,
            "%zu idle threads of pools are left out; --idle, or idle=true in a query, shows them\n",
            profile->idle_threads);
    buffer_append(out, profile->hints.data, profile->hints.size);

    double unnamed = unnamed_share(profile);
    if (unnamed >= 0.1)
        buffer_printf(out, "%.0f%% of the %s is in functions that have no name%s\n", 100 * unnamed,
                      profile_is_of_time(profile) ? "time" : "total",
                      unnamed >= 0.5 && (profile->flags & PROFILE_SAVED_TRACE)
                          ? ", as happens when a trace has no rundown at its end"
                          : "");
}
