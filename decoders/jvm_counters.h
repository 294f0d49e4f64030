/* What a HotSpot JVM says of itself in its hsperfdata file. */
#ifndef DECODERS_JVM_COUNTERS_H
#define DECODERS_JVM_COUNTERS_H

#include "core/cursor.h"

/* Zeroed is nothing. Both are terminated, and not clean. */
struct jvm_counters {
    char capabilities[8]; /* the first is 1 if it may be attached to */
    char version[8];
};

/* Fills zeroed counters with those that the file has before any damage. */
void jvm_counters_read(struct jvm_counters *counters, struct cursor file);

#endif
