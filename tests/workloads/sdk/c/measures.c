/* What the benchmarks ask. Times are in nanoseconds. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../native/timing.h"
#include "../../native/work.h"
#include "driver.h"
#include "works.h"

#define TRACE_ID "4bf92f3577b34da6a3ce929d0e0e4736"

static long now(void)
{
    return read_ns(CLOCK_MONOTONIC);
}

static void transact(struct flametap_span *span)
{
    flametap_begin(span, "GET /orders/{id}", FLAMETAP(span_options, .trace_id = TRACE_ID));
    flametap_end(span, "200", false);
}

/* pairs COUNT: the time of that many begins and ends. It answers once the bridge has them all. */
void do_pairs(const char **words)
{
    struct flametap_span span = {0};
    long began = now();

    for (long left = number(words[0]); left > 0; left--)
        transact(&span);
    printf("ok %ld", now() - began);
    free(fetch(&span, 0));
}

/* switches COUNT: the same for switches between two transactions. */
void do_switches(const char **words)
{
    struct flametap_span spans[2];

    flametap_begin(&spans[0], "even", NULL);
    flametap_begin(&spans[1], "odd", NULL);

    long began = now();

    for (long left = number(words[0]); left > 0; left--)
        flametap_enter(&spans[left % 2]);
    printf("ok %ld", now() - began);
    flametap_end(&spans[0], NULL, false);
    flametap_end(&spans[1], NULL, false);
    free(fetch(&spans[1], 0));
}

/* delay MS: computes, and gives the time from the end to the profile, and if that names the work.
 */
void do_delay(const char **words)
{
    struct flametap_span span;

    flametap_begin(&span, "delay", NULL);
    works[0]((double)number(words[0]));

    long ended = now();

    flametap_end(&span, NULL, false);

    char *profile = fetch(&span, 0);

    printf("ok %ld %d", now() - ended, strstr(profile, "work_0") != NULL);
    free(profile);
}

/* flood COUNT MS: makes COUNT transactions in each of MS milliseconds. Gives the time until the
 * profile of the last. */
void do_flood(const char **words)
{
    struct flametap_span span = {0};
    long began = now();

    for (long ms = 0; ms < number(words[1]); ms++) {
        long early = began + ms * MILLISECOND - now();

        if (early > 0)
            nanosleep(&(struct timespec){.tv_nsec = early}, NULL);
        for (long left = number(words[0]); left > 0; left--)
            transact(&span);
    }
    free(fetch(&span, 0));
    printf("ok %ld", now() - began);
}

/* first STEP: starts anew, and goes through the works, one for each step of time. Gives the time
 * at which it left the first one that has a sample, or -1. */
void do_first(const char **words)
{
    struct flametap_span span;
    long left[WORK_COUNT], first = WORK_COUNT;

    flametap_stop();

    long began = now();

    require(!flametap_start(NULL), "flametap_start");
    flametap_begin(&span, "first", NULL);
    for (int n = 0; n < WORK_COUNT; n++) {
        while ((left[n] = now() - began) < (n + 1) * number(words[0]))
            works[n](0.05);
    }
    flametap_end(&span, NULL, false);

    char *profile = fetch(&span, FLAMETAP_CPU);

    for (const char *at = profile; (at = strstr(at, "work_"));) {
        at += strlen("work_");
        if (number(at) < first)
            first = number(at);
    }
    printf("ok %ld", first < WORK_COUNT ? left[first] : -1);
    free(profile);
}
