/* What an operator writes, and a request's credentials. */
#include <stdlib.h>

#include "bridge/access.h"
#include "bridge/secrets.h"
#include "bridge/sink_spec.h"
#include "core/clock.h"
#include "tests/fuzz/fuzz.h"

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

const struct fuzz_target settings_target = {"settings",
                                            2 * KIB,
                                            {{run_sink, sow_sinks, false},
                                             {run_credentials, sow_credentials, false},
                                             {run_token, sow_tokens, false}}};
