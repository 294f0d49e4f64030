/* Whose time a row of a profile is. */
#include "core/links.h"

#include "core/util.h"
#include "tests/unit/core/check.h"

static const struct link_target shop = {"a", 7, 1, "native", NULL, 0};

static struct profile *make_linked(size_t limit)
{
    struct profile *profile = profile_create(KIND_WALL, limit);

    profile->linked = true;
    return profile;
}

static uint32_t add_request(struct profile *profile, int64_t start, const char *name)
{
    return links_add_transaction(
        profile, links_add_target(profile, &shop),
        &(struct link_transaction){.name = name, .status = "", .start = start});
}

TEST(a_profile_that_is_not_linked_pays_nothing)
{
    struct profile *profile = profile_create(KIND_WALL, MIB);
    size_t bytes = profile_bytes(profile);

    assert_int_equal(add_request(profile, 1, "GET"), 0);
    assert_int_equal(profile_bytes(profile), bytes);
    profile_destroy(profile);
}

TEST(one_pid_on_two_hosts_is_two_targets)
{
    struct profile *profile = make_linked(MIB);
    struct link_target elsewhere = shop;

    elsewhere.host = "b";
    assert_int_equal(links_add_target(profile, &shop), 1);
    assert_int_equal(links_common(profile), 1);
    assert_int_equal(links_add_target(profile, &elsewhere), 2);
    assert_int_equal(links_add_target(profile, &shop), 1);
    assert_int_equal(links_common(profile), 0);
    profile_destroy(profile);
}

TEST(a_transaction_has_its_latest_name)
{
    struct profile *profile = make_linked(MIB);
    uint32_t link = add_request(profile, 1, "GET");

    assert_int_equal(add_request(profile, 1, "GET /orders"), link);
    assert_string_equal(links_at(profile, link)->transaction.name, "GET /orders");
    profile_destroy(profile);
}

TEST(unsampled_time_goes_to_the_only_transaction)
{
    struct profile *profile = make_linked(MIB);
    uint32_t link = add_request(profile, 1, "GET");

    profile->transactions = 1;
    profile->unsampled = 5;
    profile_finish(profile, true);
    assert_int_equal(profile_row_count(profile), 1);
    assert_int_equal(profile_row(profile, 0)->link, link);
    profile_destroy(profile);
}

TEST(too_many_transactions_cost_their_links_and_no_stack)
{
    struct profile *profile = make_linked(MIB);

    for (int i = 0; i < 100000; i++) {
        profile->link = add_request(profile, i, "GET");
        profile_add_marker(profile, FRAME_MARKER, i % 2 ? "odd" : "even", NULL, 0, 1);
    }
    profile_finish(profile, true);
    assert_true(profile->flags & PROFILE_LINKS_LOST);
    assert_true(profile_bytes(profile) < MIB);
    assert_int_equal(profile->losses.count[LOSS_STACKS], 0);
    assert_int_equal(profile_total(profile).time, 100000);
    assert_int_equal(profile_row(profile, profile_row_count(profile) - 1)->link, 1);
    profile_destroy(profile);
}

TEST(links_that_come_first_leave_room_for_their_rows)
{
    struct profile *profile = make_linked(MIB);

    for (int i = 0; i < 100000; i++)
        (void)add_request(profile, i, "GET");
    for (profile->link = 1; profile->link < links_count(profile); profile->link++)
        profile_add_marker(profile, FRAME_MARKER, "work", NULL, 0, 1);
    profile_finish(profile, true);
    assert_true(links_count(profile) > 500);
    assert_int_equal(profile_row_count(profile), links_count(profile) - 1);
    profile_destroy(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_profile_that_is_not_linked_pays_nothing),
        cmocka_unit_test(one_pid_on_two_hosts_is_two_targets),
        cmocka_unit_test(a_transaction_has_its_latest_name),
        cmocka_unit_test(unsampled_time_goes_to_the_only_transaction),
        cmocka_unit_test(too_many_transactions_cost_their_links_and_no_stack),
        cmocka_unit_test(links_that_come_first_leave_room_for_their_rows),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
