/* Works out who a local process is: its service, its labels and its clock. */
#ifndef SESSION_SYSTEM_IDENTITY_H
#define SESSION_SYSTEM_IDENTITY_H

#include "session/system/process.h"
#include "session/target.h"

/* Fills in all of a zeroed target but its runtime and sampler. `labels` (struct tag) are the
 * user's, and win over the process's OTEL_SERVICE_NAME, OTEL_RESOURCE_ATTRIBUTES, program name
 * and container. */
void identity_read(struct target *target, const struct process *process,
                   const struct buffer *labels);

/* How far its clock is ahead of ours. */
int64_t identity_clock_lead(const struct process *process);

#endif
