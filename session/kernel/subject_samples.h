/* A subject's samples and context switches: their stacks, and the intervals between.
 *
 * A wait gets its stack from a sample at its switch, where the kernel allows those and took one.
 * A wait that has no whole one, and is still under way at the end of a round, is peeked at. What is
 * seen counts once the records show that the thread slept through that moment. */
#ifndef SESSION_KERNEL_SUBJECT_SAMPLES_H
#define SESSION_KERNEL_SUBJECT_SAMPLES_H

#include "session/kernel/subject.h"

/* Peeking takes at most one part in this many of our time, and may save up this much. */
#define PEEKING_SHARE 20
#define PEEKING_SAVED (200 * MILLISECOND)

void subject_sample(struct subject *subject, const struct perf_record *record);
void subject_switch(struct subject *subject, const struct perf_record *record);

/* The thread was born at `time`, and has been probed from then on. */
void subject_begin_switches(struct subject *subject, struct subject_thread *thread, int64_t time);

/* What `thread`, or every thread if that is NULL, does from `time` to `resume` is not known. */
void subject_stop_switches(struct subject *subject, struct subject_thread *thread, int64_t time,
                           int64_t resume);

/* Waits are followed again, so what was known of its threads before the rest counts no more. */
void subject_forget_switches(struct subject *subject);

/* At the end of a round. Returns the time up to which no stacks are worth waiting for. */
int64_t subject_send_switches(struct subject *subject, int64_t complete);

#endif
