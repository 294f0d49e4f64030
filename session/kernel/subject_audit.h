/* Shows the CPU time of a subject, and of its ended children, that no sample caught. */
#ifndef SESSION_KERNEL_SUBJECT_AUDIT_H
#define SESSION_KERNEL_SUBJECT_AUDIT_H

#include "session/kernel/subject.h"

/* What a running process has used so far is none of our concern. */
void subject_audit_begin(struct subject *subject);

/* Reports what was missed as far as is known, and takes new readings. */
void subject_audit(struct subject *subject, int64_t complete);

/* A child that we do not follow has ended. */
void subject_audit_stranger(struct subject *parent, int64_t time);

/* It has ended. What no sample of its own caught is found in its parent's time for children. */
void subject_audit_end(struct subject *subject, int64_t time);

#endif
