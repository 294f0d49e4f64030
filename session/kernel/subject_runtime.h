/* What a subject's runtime asks of us: recognising it, saying what it lacks, and fetching its map.
 */
#ifndef SESSION_KERNEL_SUBJECT_RUNTIME_H
#define SESSION_KERNEL_SUBJECT_RUNTIME_H

#include "session/kernel/subject.h"

/* The subject has mapped this file as code. */
void subject_recognise(struct subject *subject, const char *path);

/* Reads which of its runtime's flags it was given. */
void subject_read_flags(struct subject *subject);

/* Tells its session what has changed. Once it has had time to start, or when `final`, tells the
 * user what it is and what it lacks. */
void subject_describe(struct subject *subject, bool final);

/* Reads what is new in its JIT's files, once in a round. */
void subject_poll_files(struct subject *subject);

/* At the end of a round: gets the names that are missing, as far as it can. Returns the time up to
 * which no names are worth waiting for. */
int64_t subject_chase_names(struct subject *subject, int64_t complete);

/* What the log calls it. Borrowed. */
const char *subject_service(const struct subject *subject);

#endif
