/* The rings into which the kernel writes samples, and a thread that does nothing but empty them.
 *
 * There is one for each CPU, which all targets share. An event that follows its thread to any CPU
 * cannot use those, and gets a small one of its own. Any thread may call these. */
#ifndef SESSION_KERNEL_RINGS_H
#define SESSION_KERNEL_RINGS_H

#include "session/engine.h"

struct rings;

/* What was in the rings: whole records, in no order. */
struct haul {
    struct letter letter;
    int64_t complete;       /* no later haul has a record this old */
    struct time_range full; /* a ring may have lost this; it starts at TIME_LATEST if none has */
    struct buffer pieces;   /* struct buffer, each of records */
};

/* Each frees it. The second keeps its memory for the next haul, as fresh pages cost more than
 * copying into them does. */
void haul_destroy(struct haul *haul);
void rings_take_back(struct rings *rings, struct haul *haul);

/* Posts a haul to `hauls` ten times a second, and whenever an answer of `engine` waits for one.
 * While those go untaken the rings fill up, and the kernel counts what it loses. The shared
 * rings may be smaller than `ring_size`. */
struct rings *rings_start(const struct engine *engine, struct mailbox *hauls, size_t ring_size,
                          struct error *error);
void rings_stop(struct rings *rings);

/* The memory that the shared rings may take together, and again the others. */
size_t rings_allowance(void);

/* What the shared rings take however short memory is. */
size_t rings_least_bytes(void);

/* That of the smallest shared ring. */
size_t rings_size(const struct rings *rings);
size_t rings_cpu_count(const struct rings *rings);
int rings_cpu(const struct rings *rings, size_t index);

/* Sends an event's records to the ring of its CPU. False, and errno, on failure. */
bool rings_share(const struct rings *rings, size_t index, int event);

/* Gives an event a ring of its own, until it is removed. False, and errno, on failure. */
bool rings_add(struct rings *rings, int event, size_t size);
void rings_remove(struct rings *rings, int event);

/* Asks for a haul every few milliseconds, up to one that is complete to `until`. */
void rings_hurry(struct rings *rings, int64_t until);

#endif
