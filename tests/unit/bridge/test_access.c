/* Who may talk to the server. */
#include "bridge/server/access.h"

#include "tests/unit/core/check.h"

static unsigned status_of(const char *host, const char *origin, const char *authorization)
{
    const char *names[] = {"profiler.example"};
    struct buffer allowed = {.data = (uint8_t *)names, .size = sizeof names};
    struct access access = {"secret", "192.0.2.1", &allowed, NULL};

    return access_check(&access, &(struct credentials){host, origin, authorization}, TOKEN_BEARER)
        .status;
}

static unsigned status_for(enum token_use use, const char *authorization)
{
    struct access access = {"secret", "192.0.2.1", &(struct buffer){0}, NULL};

    return access_check(&access, &(struct credentials){"localhost", "", authorization}, use).status;
}

TEST(host_must_be_loopback_or_allowed)
{
    static const char *const ours[] = {"localhost", "LOCALHOST:9",          "127.0.0.2:7117",
                                       "[::1]:80",  "profiler.example:443", "192.0.2.1:7117",
                                       NULL};
    static const char *const others[] = {"",
                                         "localhost.example",
                                         "127.0.0.1.example",
                                         "localhost:x",
                                         "localhost@a.example",
                                         "[::2]",
                                         "[::1",
                                         "0.0.0.0",
                                         NULL};

    for (const char *const *host = ours; *host; host++)
        assert_int_equal(status_of(*host, "", "Bearer secret"), 0);
    for (const char *const *host = others; *host; host++)
        assert_int_equal(status_of(*host, "", "Bearer secret"), 403);
    assert_int_equal(status_of(NULL, "", "Bearer secret"), 403);
}

TEST(origin_must_be_the_host_itself_or_allowed)
{
    assert_int_equal(status_of("localhost:9", "http://localhost:9", "Bearer secret"), 0);
    assert_int_equal(status_of("localhost:9", "https://profiler.example", "Bearer secret"), 0);
    assert_int_equal(status_of("localhost:9", "http://localhost:3000", "Bearer secret"), 403);
    assert_int_equal(status_of("localhost:9", "null", "Bearer secret"), 403);
    assert_int_equal(status_of("localhost:9", NULL, "Bearer secret"), 403);
}

TEST(only_the_whole_token_will_do)
{
    static const char *const wrong[] = {"",
                                        "secret",
                                        "Bearer ",
                                        "Bearer secre",
                                        "Bearer secretsecret",
                                        "Bearer Secret",
                                        "Basic secret",
                                        NULL};

    assert_int_equal(status_of("localhost", "", "bearer  secret"), 0);
    for (const char *const *offered = wrong; *offered; offered++)
        assert_int_equal(status_of("localhost", "", *offered), 401);
    assert_int_equal(status_of("localhost", "", NULL), 401);
}

TEST(the_token_is_a_password_only_where_that_is_allowed)
{
    /* ":secre", "secret", "secret:", ":secret" with a NUL and more after it, and no base64. */
    static const char *const wrong[] = {"Basic OnNlY3Jl",
                                        "Basic c2VjcmV0",
                                        "Basic c2VjcmV0Og==",
                                        "Basic OnNlY3JldAB4",
                                        "Basic ",
                                        "Basic %%%",
                                        "",
                                        NULL};

    assert_int_equal(status_for(TOKEN_PASSWORD, "Basic OnNlY3JldA=="), 0);
    assert_int_equal(status_for(TOKEN_PASSWORD, "basic bWU6c2VjcmV0"), 0);
    assert_int_equal(status_for(TOKEN_PASSWORD, "Bearer secret"), 0);
    assert_int_equal(status_for(TOKEN_BEARER, "Basic OnNlY3JldA=="), 401);
    for (const char *const *offered = wrong; *offered; offered++)
        assert_int_equal(status_for(TOKEN_PASSWORD, *offered), 401);
    assert_int_equal(status_for(TOKEN_PASSWORD, NULL), 401);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(host_must_be_loopback_or_allowed),
        cmocka_unit_test(origin_must_be_the_host_itself_or_allowed),
        cmocka_unit_test(only_the_whole_token_will_do),
        cmocka_unit_test(the_token_is_a_password_only_where_that_is_allowed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
