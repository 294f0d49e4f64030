/* The ceiling on what the process holds.
 *
 * Nothing is accounted for: the kernel is asked for our resident size, as allocations add up. The
 * room between the fixed cost and the ceiling has marks in it, and each use of memory stops at its
 * own, so that what can be had again gives way before what cannot. Past the last mark,
 * core/heap.h refuses.
 *
 * It is the process's, like the heap. Until one is set, and under a sanitizer, whose own memory
 * would count, everything is allowed. Any thread may call. */
#ifndef CORE_CEILING_H
#define CORE_CEILING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each is its mark, in hundredths of the room. */
enum ceiling_mark {
    CEILING_HISTORY = 60, /* past it, history shortens */
    CEILING_WORK = 74,    /* profiles and queues stay small */
    CEILING_BULK = 78,    /* no more live code, and no blocks of over 2 MB */
    CEILING_INTAKE = 90,  /* no new stacks, names, transactions or targets */
    CEILING_QUERIES = 96, /* no new queries */
    CEILING_ALL = 100,
};

/* Both are bytes, and `fixed` is some megabytes less. It may be set again. The first call must come
 * before any thread is started. */
void ceiling_set(size_t limit, size_t fixed);

/* What lies between the two, or SIZE_MAX. */
size_t ceiling_room(void);

/* Whether we hold less than the mark. It costs no system call. */
bool ceiling_allows(enum ceiling_mark mark);

/* What a profile or a queue may hold now, if its own limit is `most`. As it counts against itself,
 * it comes to take half of what was free. A small one always fits. */
size_t ceiling_fit(size_t most);

enum ceiling_favour {
    FAVOUR_NONE,
    FAVOUR_READER, /* it reads what would otherwise be lost */
    FAVOUR_SERVER, /* it must still be able to refuse a request, and to give metrics */
};

/* Lets the calling thread go a little past the last mark. */
void ceiling_favour_thread(enum ceiling_favour favour);

/* For one thread to call at least once a second. It measures, and gives free pages back to the
 * system. True if it has a new figure for the bytes that are held past CEILING_HISTORY. */
bool ceiling_tend(int64_t now, size_t *excess);

struct ceiling_report {
    size_t limit;      /* 0 if there is none */
    uint64_t refusals; /* of allocations */
    int64_t refused;   /* the Unix time of the last one, in nanoseconds */
};

struct ceiling_report ceiling_report(void);

/* For core/heap.c, around each allocation of `size` new bytes. Unless the first refuses, the second
 * must follow, with where those bytes begin, or NULL. */
bool ceiling_ask(size_t size, bool insist);
void ceiling_take(void *bytes, size_t size);

#endif
