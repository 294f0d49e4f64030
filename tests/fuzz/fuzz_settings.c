/* What an operator writes, and a request's credentials. */
#include <netdb.h>
#include <stdlib.h>

#include "bridge/server/access.h"
#include "bridge/settings/config.h"
#include "bridge/settings/plan.h"
#include "bridge/settings/secrets.h"
#include "bridge/settings/settings_table.h"
#include "bridge/sinks/sink_spec.h"
#include "core/clock.h"
#include "session/system/process_list.h"
#include "tests/fuzz/fuzz.h"

MOCK(getaddrinfo);
MOCK(process_pattern_compile);
REAL(process_pattern_compile);

/* No name that a fuzzer has made up may leave the process. */
int __wrap_getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                       struct addrinfo **found)
{
    (void)host, (void)port, (void)hints, (void)found;
    return EAI_NONAME;
}

/* The C library takes minutes over some short expressions, and only an operator writes them. */
bool __wrap_process_pattern_compile(regex_t *regex, const char *pattern, struct error *error)
{
    return __real_process_pattern_compile(regex, pattern[0] == '(' ? "(" : "^a", error);
}

static void run_sink(struct cursor input, uint8_t choice)
{
    struct sink_spec spec;
    struct query query = {0};
    struct error error;
    char *text = text_of(input);

    (void)choice;
    if (!sink_spec_read(&spec, text, 300 * SECOND, &error) ||
        !sink_spec_query(&spec, &query, &error))
        REQUIRE(is_explained(&error));
    query_free(&query);
    sink_spec_free(&spec);
    free(text);
}

static void sow_sinks(struct seeds *seeds)
{
    SOW_TEXTS(seeds, "otlp=https://[::1]:4318/v1?interval=10s&rate=1/2s&tag=a%3Ab&queue=1MB");
}

static void run_credentials(struct cursor input, uint8_t choice)
{
    char *text = text_of(input);
    char *rest = text;
    const char *headers[3];
    struct access access = {.token = "secret",
                            .viewer_token = "viewer",
                            .own_host = "web",
                            .allowed_hosts = &(struct buffer){0}};

    for (size_t i = 0; i < COUNT_OF(headers); i++)
        headers[i] = strsep(&rest, "\n");

    struct credentials credentials = {
        .host = headers[0], .origin = headers[1], .authorization = headers[2]};
    enum token_use use = choice & 1 ? TOKEN_PASSWORD : TOKEN_BEARER;
    struct refusal refusal = access_check(&access, &credentials, use);
    REQUIRE(!refusal.status || is_clean(refusal.reason));
    REQUIRE(refusal.status || use == TOKEN_PASSWORD ||
            strstr(headers[2], refusal.role == ROLE_OWNER ? access.token : access.viewer_token));
    REQUIRE(access_is_ticket("t", text) == (strcmp(text, "ticket.t") == 0));
    free(text);
}

static void sow_credentials(struct seeds *seeds)
{
    SOW_TEXTS(seeds, "localhost:7117\nhttp://localhost:7117\nBearer secret",
              "[::1]:80\n\nBasic dTpzZWNyZXQ=", "web\nnull\n", "ticket.t", "web\n\nbearer  viewer");
}

static void run_token(struct cursor file, uint8_t choice)
{
    struct settings settings = {.access.token_file = file_of(file)};
    char token[ACCESS_MAX_TOKEN + 1];
    struct error error;

    if (secret_read_token(token, ROLE_OWNER, &settings, choice & 1, &error))
        REQUIRE(token[0] && is_clean(token) && !strchr(token, ' '));
    else
        REQUIRE(is_explained(&error));
}

static void sow_tokens(struct seeds *seeds)
{
    static const char wide[] = "\xff\xfe"
                               "s\0\r\0\n";
    char longest[ACCESS_MAX_TOKEN];

    SOW_TEXTS(seeds, "secret\n", "\xef\xbb\xbf secret\r\n");
    sow(seeds, 0, wide, sizeof wide);
    sow(seeds, 0, memset(longest, 's', sizeof longest), sizeof longest);
}

/* Each window ends after it began, whatever the plan. */
static void check_plan(const struct plan *plan)
{
    struct planner planner = {0};
    int64_t now = SECOND;

    (void)planner_set(&planner, plan, UINT64_MAX, now);
    for (int i = 0; i < 2 * SCHEDULE_MAX_ENTRIES && now != TIME_LATEST; i++) {
        struct plan_window window = planner_window(&planner, now);

        REQUIRE(window.until > now && !(window.kinds & ~KINDS_ALL));
        now = window.until;
    }
}

static void run_schedule(struct cursor input, uint8_t choice)
{
    struct plan plan = {.delay = choice * SECOND - 1};
    struct schedule again;
    struct buffer written = {0};
    struct error error;
    char *text = text_of(input);

    if (schedule_read(text, &plan.schedule, &error)) {
        schedule_write(&plan.schedule, &written);
        REQUIRE(schedule_read(buffer_borrow_text(&written), &again, &error));
        REQUIRE(schedule_equals(&plan.schedule, &again));
        check_plan(&plan);
    } else {
        REQUIRE(is_explained(&error));
    }
    buffer_free(&written);
    free(text);
}

static void sow_schedules(struct seeds *seeds)
{
    SOW_TEXTS(seeds, "cpu+wall:10s, alloc + exception : 1m30s,sleep:0.5h,contention:100ms",
              "sleep");
}

static void run_configuration(struct cursor file, uint8_t choice)
{
    char *words[] = {"--config", (char *)file_of(file), choice & 1 ? "--rate=50" : NULL, NULL};
    struct tag service = {"service", "a"};
    struct ruling ruling;
    struct error error;
    struct config *config =
        config_load(&(struct settings){.words = words, .config = words[1]}, &error);

    if (!config) {
        REQUIRE(is_explained(&error));
        return;
    }
    rules_apply(&config->settings,
                &(struct buffer){.data = (uint8_t *)&service, .size = sizeof service}, "a",
                &ruling);

    struct plan plan = plan_from_settings(&ruling.settings);
    check_plan(&plan);
    ruling_free(&ruling);
    config_destroy(config);
}

static void sow_configurations(struct seeds *seeds)
{
    SOW_TEXTS(seeds,
              "\xef\xbb\xbf# a\r\nlisten = 127.0.0.1:7117\r\nmatch = '^a' # b\r\nbudget = 1%\r\n"
              "label = env=prod\r\nsink = pyroscope=http://localhost:4040\r\n",
              "pid = 7\nhistory = 2m\nmemory = 512MB\nmax_clients = 9\nverbose\nallow-host = a\n"
              "activity-source = A.*\nfleet = redis://localhost/1?stream=s\nsocket-mode = 660\n",
              "[service a*]\nschedule = cpu:1m,alloc:1m,sleep:3m\nschedule-delay = 5s\n"
              "requests = yes\nrequest-limit = 5\n[command \"a\"]\ntap = yes\nservice = b\n"
              "rate = 20\nkind = wall\n[label k=v]\ntap = no\n");
    for (size_t i = 0; i < settings_count; i++) {
        struct buffer file = {0};

        buffer_printf(&file, "match = a\n%s = 1s\n", settings_table[i].name);
        if (settings_find(PROGRAM_SERVE, settings_table[i].name))
            sow(seeds, 0, file.data, file.size);
        buffer_free(&file);
    }
}

const struct fuzz_target settings_target = {"settings",
                                            2 * KIB,
                                            {{run_sink, sow_sinks, false},
                                             {run_credentials, sow_credentials, false},
                                             {run_token, sow_tokens, false},
                                             {run_schedule, sow_schedules, false},
                                             {run_configuration, sow_configurations, false}}};
