/* History saved as a recording, and made into a session again. */
#include "core/recording.h"
#include "tests/unit/session/rig.h"

static uint64_t ask_for_recording(struct rig *rig, enum command_type type, const char *parameters)
{
    return rig_submit(rig, (struct command){.type = type, .query.with_history = true}, parameters);
}

/* Opens `copy` with the recording's one target beside its own, on a clock that reads Unix time. */
static void reopen(struct rig *copy, const struct answer *answer)
{
    const struct recording *recording = answer->profile->recording;

    assert_int_equal(recording_count(recording), 1);
    rig_open(copy, INT64_MAX, SIZE_MAX / 2);
    session_end(copy->session, 1);
    hub_set_wall_offset(copy->hub, 0);
    hub_add_session(copy->hub, rig_revive(recording_target(recording, 0), MIB));
    copy->now = recording_target(recording, 0)->info.history.end;
}

static const struct profile *ask(struct rig *copy, const char *parameters)
{
    uint64_t ticket = rig_submit(copy, (struct command){.type = COMMAND_PROFILE}, parameters);

    while (hub_step(copy->hub, copy->now))
        continue;
    return rig_answer(copy, ticket, 0)->profile;
}

static void history_is_kept_for_as_long_as_it_is_being_recorded(void **state)
{
    struct rig *rig = *state;
    struct rig copy;
    uint64_t ticket = ask_for_recording(rig, COMMAND_RECORD, "kind=wall");

    rig_run(rig, 0, 5, STACKS("AB"));
    rig_run(rig, 5, 30, STACKS("AC"));
    rig_submit(rig, (struct command){.type = COMMAND_STOP, .ticket = ticket}, "");
    rig_run(rig, 30, 33, STACKS("AD"));
    assert_true(session_oldest(rig->session) > MS(15000));

    reopen(&copy, rig_answer(rig, ticket, 0));
    assert_int_equal(time_in(ask(&copy, "kind=wall"), "AB"), MS(5000));
    assert_int_equal(time_in(ask(&copy, "kind=wall"), "AC"), MS(25000));
    assert_int_equal(time_in(ask(&copy, "kind=wall"), "AD"), 0);
    rig_close(&copy);
}

static void a_transaction_that_began_before_the_recording_says_so(void **state)
{
    struct rig *rig = *state;
    struct rig copy;

    rig_request(rig, 1, MS(500), MS(1500), 1, "GET /");
    rig_run(rig, 0, 5, STACKS("A"));

    uint64_t ticket = ask_for_recording(rig, COMMAND_PROFILE, "from=1001&to=1002");
    rig_advance(rig, MS(5001));
    reopen(&copy, rig_answer(rig, ticket, 0));

    const struct profile *profile = ask(&copy, "name=GET /");
    assert_int_equal(profile_total(profile).time, MS(500));
    assert_int_equal(time_in(profile, "A"), MS(500));
    assert_true(profile->flags & PROFILE_BEFORE_HISTORY);
    rig_close(&copy);
}

static void transactions_that_were_crowded_out_are_noted(void **state)
{
    struct rig *rig = *state;
    struct transactions *store = &rig->session->transactions;
    struct rig copy;

    rig_request(rig, 1, MS(100), MS(200), 1, "GET /");
    rig_request(rig, 1, MS(300), MS(400), 2, "GET /");
    rig_run(rig, 0, 3, STACKS("A"));
    transactions_retire(store, TAILQ_FIRST(&store->ended));

    uint64_t ticket = ask_for_recording(rig, COMMAND_PROFILE, "to=1001");
    rig_advance(rig, MS(3001));
    reopen(&copy, rig_answer(rig, ticket, 0));
    assert_int_equal(ask(&copy, "name=GET /")->transactions, 1);
    assert_true(ask(&copy, "name=GET /")->flags & PROFILE_CROWDED_OUT);
    assert_false(ask(&copy, "name=GET /&from=1000.25")->flags & PROFILE_CROWDED_OUT);
    rig_close(&copy);
}

static void only_two_recordings_are_made_at_once(void **state)
{
    struct rig *rig = *state;

    assert_null(rig_answer(rig, ask_for_recording(rig, COMMAND_RECORD, ""), 0));
    assert_null(rig_answer(rig, ask_for_recording(rig, COMMAND_RECORD, ""), 0));
    assert_int_equal(rig_answer(rig, ask_for_recording(rig, COMMAND_RECORD, ""), 0)->failure,
                     ERROR_LIMIT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIGGED(history_is_kept_for_as_long_as_it_is_being_recorded),
        RIGGED(a_transaction_that_began_before_the_recording_says_so),
        RIGGED(transactions_that_were_crowded_out_are_noted),
        RIGGED(only_two_recordings_are_made_at_once),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
