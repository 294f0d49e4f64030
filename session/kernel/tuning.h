/* Decides how a family is sampled, by how that has gone lately. It does no I/O.
 *
 * Every change means new probes for all its threads, so changes are few and large. */
#ifndef SESSION_KERNEL_TUNING_H
#define SESSION_KERNEL_TUNING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Ten thousand samples a second cost a target some hundredths of its time. */
#define TUNING_SHORTEST_PERIOD INT64_C(100000)

struct tuning_choice {
    int64_t period;
    uint32_t copy;  /* bytes of stack in a sample */
    uint32_t every; /* one in this many context switches is sampled */
};

/* What has been seen in a window of time. */
struct tuning_counts {
    int64_t missed;            /* CPU time that no sample caught */
    uint64_t exits;            /* of threads */
    uint64_t unseen_processes; /* that ended without a sample */
    uint64_t switches;
    bool lost; /* records were */
    uint64_t stacks;
    uint64_t stacks_cut; /* that a longer copy might have finished */
    size_t copy_needed;
};

struct tuning {
    struct tuning_choice choice;
    struct tuning_counts counts; /* for others to add to */
    bool summing;                /* switches come too fast to be kept one by one */

    int64_t asked_period;
    size_t ring_size;
    int64_t window;
    int64_t reviewed;
    struct tuning_counts reviewed_counts;
    int64_t churned;      /* when short threads were last many */
    uint64_t easy_stacks; /* in a row, for which frame pointers would nearly have done */
    bool may_shrink;
};

/* `copy` is what the runtime asks for, or 0 if that is not known. */
struct tuning tuning_make(int64_t period, uint32_t copy, size_t ring_size, int64_t now);

/* True if the choice has changed. Unless `cheap`, new probes would be worse ones, and only a change
 * that is needed is made. */
bool tuning_review(struct tuning *tuning, bool cheap, int64_t now);

/* Makes this the period that is asked for. True if it is another one. */
bool tuning_ask(struct tuning *tuning, int64_t period);

/* A rest is over, which says nothing of how sampling goes. */
void tuning_resume(struct tuning *tuning, int64_t now);

/* How large each shared ring should be. */
size_t tuning_ring_size(int64_t period, bool wall);

#endif
