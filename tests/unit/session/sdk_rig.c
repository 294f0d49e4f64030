/* An SDK for a rig's session. */
#include "tests/unit/session/sdk_rig.h"

#define BATCH_HEADER_SIZE 9
#define MARK_HEADER_SIZE 24

void sdk_add_unsampled(struct rig *rig, uint32_t pid)
{
    struct target target = {.host = "host", .pid = pid, .runtime = "", .sampler = NO_SAMPLER};
    struct error error;

    session_end(rig->session, rig->now);
    rig->session = session_create(&target, demands_create(), 64 * MIB, rig->now);
    hub_add_session(rig->hub, rig->session);
    assert_true(session_open(rig->session, SOURCE_KERNEL, rig->now, &error));
}

struct sdk sdk_connect(struct rig *rig, uint64_t id, const char *pushes)
{
    struct hello hello = {.pushes = {strchr(pushes, 'c') != NULL, strchr(pushes, 'w') != NULL},
                          .sampler = "own",
                          .push_delay = SECOND,
                          .owner = 1,
                          .tag_values = 3};

    marks_greet(rig->session, id, &hello, rig->now);
    return (struct sdk){.rig = rig, .session = rig->session, .id = id};
}

static void put(struct buffer *out, uint64_t value, size_t size)
{
    buffer_append(out, &(uint64_t){htole64(value)}, size);
}

void sdk_mark(struct sdk *sdk, enum sdk_mark_type type, uint8_t flags, uint32_t thread,
              int64_t time, uint64_t key, const void *rest, size_t size)
{
    put(&sdk->batch, type, 1);
    put(&sdk->batch, flags, 1);
    put(&sdk->batch, MARK_HEADER_SIZE + size, 2);
    put(&sdk->batch, thread, 4);
    put(&sdk->batch, (uint64_t)time, 8);
    put(&sdk->batch, key, 8);
    buffer_append(&sdk->batch, rest, size);
}

void sdk_begin(struct sdk *sdk, uint32_t thread, int64_t time, uint64_t key, uint64_t parent,
               const char *name)
{
    struct buffer rest = {0};

    put(&rest, parent, 8);
    buffer_append(&rest, (uint8_t[24]){[15] = 1, [23] = (uint8_t)key}, 24);
    buffer_append_text(&rest, name);
    sdk_mark(sdk, SDK_BEGIN, thread ? SDK_BEGIN_ENTERS : 0, thread, time, key, rest.data,
             rest.size);
    buffer_free(&rest);
}

void sdk_end(struct sdk *sdk, int64_t time, uint64_t key, const char *status)
{
    sdk_mark(sdk, SDK_END, 0, 0, time, key, status, strlen(status));
}

void sdk_switch(struct sdk *sdk, uint32_t thread, int64_t time, uint64_t key)
{
    sdk_mark(sdk, SDK_SWITCH, 0, thread, time, key, "", 0);
}

void sdk_tag(struct sdk *sdk, int64_t time, uint64_t key, const char *name, const char *value)
{
    struct buffer rest = {0};

    buffer_printf(&rest, "%s%c%s", name, 0, value);
    sdk_mark(sdk, SDK_TAG, 0, 0, time, key, rest.data, rest.size);
    buffer_free(&rest);
}

void sdk_sample(struct sdk *sdk, enum kind kind, uint32_t thread, int64_t time, int64_t weight,
                const char *stack)
{
    struct buffer numbers = {0};

    for (size_t i = strlen(stack); i-- > 0;) {
        sdk_mark(sdk, SDK_FRAME, 0, 0, 0, 0, &stack[i], 1);
        put(&numbers, sdk->frames++, 2);
    }
    sdk_mark(sdk, SDK_SAMPLE, kind == KIND_WALL, thread, time, (uint64_t)weight, numbers.data,
             numbers.size);
    buffer_free(&numbers);
}

void sdk_send(struct sdk *sdk, int64_t now)
{
    struct buffer bytes = {0};

    put(&bytes, SDK_BATCH_BYTE, 1);
    put(&bytes, (uint64_t)now, BATCH_HEADER_SIZE - 1);
    buffer_append(&bytes, sdk->batch.data, sdk->batch.size);
    marks_feed(sdk->session, sdk->id, bytes.data, bytes.size, now);
    buffer_free(&bytes);
    buffer_free(&sdk->batch);
    sdk->frames = 0;
    sdk->session->marks.heard_until = now;
    rig_advance(sdk->rig, now);
}

const struct transaction_info *sdk_list(struct rig *rig, const char *parameters, size_t expected)
{
    uint64_t ticket = rig_submit(rig, (struct command){.type = COMMAND_TRANSACTIONS}, parameters);

    rig_advance(rig, rig->now);

    const struct answer *answer = rig_answer(rig, ticket, 0);
    assert_non_null(answer);
    assert_int_equal(BUFFER_COUNT(&answer->transactions, struct transaction_info), expected);
    return BUFFER_ITEMS(&answer->transactions, struct transaction_info);
}
