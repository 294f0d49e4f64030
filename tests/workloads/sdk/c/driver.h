/* The commands of the driver. Each takes its decoded words, and prints its answer but for the
 * line's end. A word that was left out is NULL, and so are all after the last. */
#ifndef WORKLOAD_DRIVER_H
#define WORKLOAD_DRIVER_H

#include <flametap.h>

#define HANDLES 16
#define PATIENCE_MS 15000

long number(const char *word);
struct flametap_span *handle(const char *word);

/* The span's folded profile, which the caller frees. Without one the process ends. */
char *fetch(const struct flametap_span *span, unsigned kind);

/* trials.c: what only the C SDK is asked. */
void do_enter(const char **words);
void do_push(const char **words);
void do_restart(const char **words);
void do_sizes(const char **words);
void do_crowd(const char **words);
void do_fork(const char **words);
void do_wait(const char **words);
void do_steal(const char **words);
void do_cancel(const char **words);

/* measures.c: what the benchmarks ask. */
void do_pairs(const char **words);
void do_switches(const char **words);
void do_delay(const char **words);
void do_flood(const char **words);
void do_first(const char **words);

#endif
