/* What an operator writes, and a request's credentials. */
#include <stdlib.h>

#include "bridge/access.h"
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
    struct access access = {
        .token = "secret", .own_host = "web", .allowed_hosts = &(struct buffer){0}};

    for (size_t i = 0; i < COUNT_OF(headers); i++)
        headers[i] = strsep(&rest, "\n");

    struct credentials credentials = {
        .host = headers[0], .origin = headers[1], .authorization = headers[2]};
    enum token_use use = choice & 1 ? TOKEN_PASSWORD : TOKEN_BEARER;
    struct refusal refusal = access_check(&access, &credentials, use);
    REQUIRE(!refusal.status || is_clean(refusal.reason));
    REQUIRE(refusal.status || use == TOKEN_PASSWORD || strstr(headers[2], access.token));
    free(text);
}

static void sow_credentials(struct seeds *seeds)
{
    SOW_TEXTS(seeds, "localhost:7117\nhttp://localhost:7117\nBearer secret",
              "[::1]:80\n\nBasic dTpzZWNyZXQ=", "web\nnull\n");
}

const struct fuzz_target settings_target = {
    "settings", KIB, {{run_sink, sow_sinks, false}, {run_credentials, sow_credentials, false}}};
