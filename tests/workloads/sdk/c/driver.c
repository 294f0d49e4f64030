/* Obeys the commands that tests/e2e/sdk_kit.py describes, with libflametap. */
#include "driver.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../native/timing.h"
#include "../../native/work.h"
#include "works.h"

#define WORDS 64
#define TURNS 5

long number(const char *word)
{
    return word ? strtol(word, NULL, 10) : 0;
}

struct flametap_span *handle(const char *word)
{
    static struct flametap_span spans[HANDLES];

    return word ? &spans[number(word) % HANDLES] : NULL;
}

char *fetch(const struct flametap_span *span, unsigned kind)
{
    struct flametap_result result;

    require(!flametap_profile(span, FLAMETAP(request, .kind = kind, .timeout_ms = PATIENCE_MS),
                              &result),
            result.message);
    return result.data;
}

static void print_result(int error, struct flametap_result *result)
{
    printf(error == -ENODATA ? "rest " : error ? "none " : "ok ");
    for (size_t i = 0; i < result->size; i++)
        printf("%02x", (unsigned char)result->data[i]);
    for (const char *at = result->message; error && *at; at++)
        printf("%%%02x", (unsigned char)*at);
    free(result->data);
}

static void do_begin(const char **words)
{
    flametap_begin(handle(words[0]), words[1],
                   FLAMETAP(span_options, .trace_id = words[2], .span_id = words[3],
                            .sampled = number(words[4]), .tags = words + 5));
    printf("ok %s", handle(words[0])->id);
}

static void do_span(const char **words)
{
    flametap_begin(handle(words[0]), words[2],
                   FLAMETAP(span_options, .parent = handle(words[1]), .span_id = words[3]));
    printf("ok %s", handle(words[0])->id);
}

static void do_name(const char **words)
{
    flametap_set_name(handle(words[0]), words[1]);
    printf("ok");
}

static void do_tag(const char **words)
{
    flametap_set_tag(handle(words[0]), words[1], words[2]);
    printf("ok");
}

static void do_end(const char **words)
{
    flametap_end(handle(words[0]), words[1], number(words[2]));
    printf("ok");
}

static void do_profile(const char **words)
{
    static const char *const kinds[] = {"cpu", "wall", "alloc", "contention", "exception"};
    struct flametap_request request = *FLAMETAP(
        request, .format = words[1], .timeout_ms = number(words[2]), .options = words + 3);
    struct flametap_result result;

    if (words[3] && strcmp(words[3], "kind") == 0) {
        for (unsigned i = 0; i < sizeof kinds / sizeof *kinds; i++)
            request.kind |= (unsigned)(strcmp(kinds[i], words[4]) == 0) << i;
        request.options += 2;
    }
    print_result(flametap_profile(handle(words[0]), &request, &result), &result);
}

static void do_demand(const char **words)
{
    struct flametap_result result;

    print_result(flametap_demand(words[0], number(words[1]), &result), &result);
}

static void do_id(const char **words)
{
    struct flametap_status status = {.size = sizeof status};

    if (flametap_wait(&status, number(words[0])) == 0)
        printf("ok %s", status.profiler_id);
    else
        printf("none");
}

static void do_churn(const char **words)
{
    const char *text = words[1];

    for (long left = number(words[0]); left > 0; left--) {
        struct flametap_span span;

        flametap_begin(
            &span, text,
            FLAMETAP(span_options, .tags = FLAMETAP_PAIRS("a", text, "b", text, "c", text)));
        flametap_end(&span, NULL, false);
    }
    printf("ok");
}

static void compute_block(void *ms)
{
    works[0]((double)*(long *)ms);
}

static void do_block(const char **words)
{
    struct flametap_result result;
    long ms = number(words[1]);

    print_result(flametap_profile_block(words[0], compute_block, &ms, NULL, &result), &result);
}

/* compute MS */
static void do_compute(const char **words)
{
    works[0]((double)number(words[0]));
    printf("ok");
}

/* An event loop. */
static void do_overlap(const char **words)
{
    struct flametap_span spans[WORK_COUNT];
    long count = number(words[0]);

    require(count <= WORK_COUNT, "overlap");
    for (int n = 0; n < count; n++)
        flametap_begin(&spans[n], "overlap", FLAMETAP(span_options, .detached = true));
    for (int turn = 0; turn < TURNS; turn++) {
        for (int n = 0; n < count; n++) {
            long hog = n == 0 && turn == 2 ? number(words[2]) * MILLISECOND : 0;

            flametap_enter(&spans[n]);
            works[n]((double)number(words[1]) / TURNS);
            for (long end = read_ns(CLOCK_MONOTONIC) + hog; read_ns(CLOCK_MONOTONIC) < end;)
                works[n](1);
            flametap_leave();
        }
    }
    printf("ok");
    for (int n = 0; n < count; n++) {
        flametap_end(&spans[n], NULL, false);
        printf(" %s", spans[n].id);
    }
}

static const struct {
    const char *name;
    void (*run)(const char **words);
} commands[] = {
    {"begin", do_begin},       {"span", do_span},       {"name", do_name},
    {"tag", do_tag},           {"end", do_end},         {"profile", do_profile},
    {"demand", do_demand},     {"id", do_id},           {"churn", do_churn},
    {"block", do_block},       {"overlap", do_overlap}, {"enter", do_enter},
    {"push", do_push},         {"sizes", do_sizes},     {"crowd", do_crowd},
    {"restart", do_restart},   {"fork", do_fork},       {"wait", do_wait},
    {"steal", do_steal},       {"cancel", do_cancel},   {"pairs", do_pairs},
    {"switches", do_switches}, {"delay", do_delay},     {"flood", do_flood},
    {"first", do_first},       {"compute", do_compute},
};

static const char *decode(char *word)
{
    char *to = word;

    if (strcmp(word, "-") == 0)
        return NULL;
    for (const char *from = word; *from; to++) {
        if ((*to = *from++) == '%') {
            *to = (char)strtol((char[]){from[0], from[1], 0}, NULL, 16);
            from += 2;
        }
    }
    *to = '\0';
    return word;
}

int main(void)
{
    char *line = NULL;
    size_t room = 0;

    require(
        !flametap_start(FLAMETAP(options, .service = "kit", .labels = FLAMETAP_PAIRS("zone", "a"))),
        "flametap_start");
    for (printf("ready");
         puts("") >= 0 && fflush(stdout) == 0 && getline(&line, &room, stdin) > 0;) {
        const char *words[WORDS] = {0};
        char *rest = line;

        line[strcspn(line, "\n")] = '\0';
        for (int i = 0; rest && i < WORDS - 2; i++)
            words[i] = decode(strsep(&rest, " "));
        for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
            if (words[0] && strcmp(words[0], commands[i].name) == 0)
                commands[i].run(words + 1);
    }
    free(line);
    return 0;
}
