/* Compares CPU time with samples. */
#include "session/kernel/cpu_audit.h"

void cpu_audit_count(struct cpu_audit *audit, int64_t time, int64_t weight)
{
    *(audit->read_at && time > audit->read_at ? &audit->counted_later : &audit->counted) += weight;
}

void cpu_audit_read(struct cpu_audit *audit, int64_t time, int64_t used)
{
    audit->read_at = time;
    audit->used = used;
}

int64_t cpu_audit_settle(struct cpu_audit *audit, int64_t complete, int64_t tolerance,
                         int64_t most_credit)
{
    int64_t missed = audit->used - audit->counted;

    if (!audit->read_at || audit->read_at > complete)
        return 0;
    if (missed > tolerance)
        audit->counted = audit->used;
    else if (-missed > most_credit)
        audit->counted = audit->used + most_credit;
    *audit = (struct cpu_audit){.counted = cpu_audit_total(audit)};
    return missed > tolerance ? missed : 0;
}
