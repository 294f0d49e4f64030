/* 64 functions that do the same, so that a sample tells whose work it interrupted. */
#ifndef WORKLOAD_WORKS_H
#define WORKLOAD_WORKS_H

#define WORK_COUNT 64

/* works[N] is work_N, which computes for this many milliseconds of CPU time. */
extern void (*const works[WORK_COUNT])(double ms);

#endif
