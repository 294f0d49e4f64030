/* Prints where one job spent its time.
 *
 *     cc -g example.c $(pkg-config --cflags --libs flametap) -o example && ./example
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <flametap.h>

static long count_primes(clock_t patience)
{
    long count = 0;

    for (long number = 2, end = clock() + patience; number % 1000 || clock() < end; number++) {
        long divisor = 2;

        while (divisor * divisor <= number && number % divisor)
            divisor++;
        count += divisor * divisor > number;
    }
    return count;
}

int main(void)
{
    struct flametap_span job, pause;
    struct flametap_result profile;

    flametap_start(FLAMETAP(options, .service = "primes"));

    /* A service would not wait, but this program is over before a helper has started. */
    flametap_wait(NULL, 5000);

    flametap_begin(&job, "count", FLAMETAP(span_options, .tags = FLAMETAP_PAIRS("tenant", "a")));
    fprintf(stderr, "%ld primes\n", count_primes(CLOCKS_PER_SEC / 5));

    flametap_begin(&pause, "cool down", FLAMETAP(span_options, .parent = &job));
    flametap_leave();
    nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
    flametap_end(&pause, NULL, false);
    flametap_end(&job, "ok", false);

    if (flametap_profile(&job, FLAMETAP(request, .format = "folded"), &profile) != 0) {
        fprintf(stderr, "no profile: %s\n", profile.message);
        return 1;
    }
    fwrite(profile.data, 1, profile.size, stdout);
    free(profile.data);
    return 0;
}
