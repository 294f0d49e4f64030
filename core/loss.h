/* Every kind of loss, declared once with its meaning. The names are part of the protocol. */
#ifndef CORE_LOSS_H
#define CORE_LOSS_H

#include <stdint.h>

/* X(constant, name, what a count of it means) */
#define LOSS_KINDS(X)                                                                              \
    X(LOSS_DROPPED, "dropped_events", "events were dropped by the runtime before we read them")    \
    X(LOSS_MALFORMED, "malformed_events", "events could not be understood and were skipped")       \
    X(LOSS_LATE, "late_events", "events arrived after their time had been declared final")         \
    X(LOSS_STREAM, "broken_streams", "streams from the target ended early")                        \
    X(LOSS_NAMES, "dropped_names", "names did not fit in memory, or came faster than we read")     \
    X(LOSS_STACKS, "overflowed_stacks", "stacks did not fit and are counted under [other]")        \
    X(LOSS_SAMPLES, "dropped_samples", "samples did not fit in memory")                            \
    X(LOSS_TRANSACTIONS, "dropped_transactions", "transactions did not fit in their budget")       \
    X(LOSS_SPANS, "dropped_spans", "spans, slices or tags did not fit in their transaction")       \
    X(LOSS_RECORDS, "lost_records", "records were lost because the kernel's ring was full")        \
    X(LOSS_THROTTLED, "throttlings",                                                               \
      "times the kernel paused sampling because the rate was too high")                            \
    X(LOSS_MAP, "malformed_map_entries",                                                           \
      "entries of a perf map or a jitdump were malformed and were skipped")                        \
    X(LOSS_MARKS, "dropped_marks",                                                                 \
      "marks were dropped by an SDK that could not send them in time")                             \
    X(LOSS_TAGS, "overflowed_tags",                                                                \
      "tags were dropped or cut, or had a value that shows as [other]")                            \
    X(LOSS_BATCHES, "missing_batches",                                                             \
      "stretches of a target's time have not arrived from the fleet")                              \
    X(LOSS_DESCRIPTORS, "descriptor_shortages",                                                    \
      "times descriptors were short, so names and threads may be missing; raise ulimit -n")        \
    X(LOSS_RING, "full_rings",                                                                     \
      "times the bridge was held up until a ring was full; time in such a gap may be [unsampled]")

#define LOSS_CONSTANT(constant, name, meaning) constant,
enum loss {
    LOSS_KINDS(LOSS_CONSTANT) LOSS_COUNT
};

struct losses {
    uint64_t count[LOSS_COUNT];
};

const char *loss_name(enum loss loss);
const char *loss_meaning(enum loss loss);

#endif
