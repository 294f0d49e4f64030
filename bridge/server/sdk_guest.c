/* A guest: the receiving half of one SDK's connection. */
#include "bridge/server/sdk_guest.h"

#include <stdlib.h>
#include <unistd.h>

#include "bridge/server/allowance.h"
#include "core/heap.h"
#include "core/log.h"
#include "decoders/sdk_marks.h"
#include "session/system/process.h"

bool sdk_guest_init(struct sdk_guest *guest, const struct sdk_house *house, uint64_t id, int fd)
{
    socklen_t size = sizeof guest->peer;

    *guest = (struct sdk_guest){.house = house, .id = id, .fd = fd, .encoding = WIRE_JSON};
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &guest->peer, &size) == 0 &&
        (guest->caller = sdk_desk_admit(fd)))
        return true;
    (void)close(fd);
    return false;
}

static void forget_hello(struct sdk_guest *guest)
{
    if (guest->hello)
        request_free(guest->hello);
    free(guest->hello);
    guest->hello = NULL;
}

void sdk_guest_free(struct sdk_guest *guest)
{
    engine_part(guest->house->engine, guest->id);
    sdk_desk_dismiss(guest->house->desk, guest->caller);
    forget_hello(guest);
    buffer_free(&guest->unread);
}

static void refuse_request(struct sdk_guest *guest, struct request *request,
                           const struct error *error)
{
    sdk_desk_ask(guest->house->desk, guest->caller, guest->encoding, request, error);
    guest->state = GUEST_LEAVING;
}

void sdk_guest_refuse(struct sdk_guest *guest, const struct error *error)
{
    refuse_request(guest, &(struct request){.id = ""}, error);
}

static uint64_t owner_of(const struct sdk_guest *guest)
{
    return (uint64_t)guest->peer.uid + 1;
}

/* Its host is ours, whatever it says. */
static void complete_hello(const struct sdk_guest *guest, struct hello *hello)
{
    struct tag *labels = BUFFER_ITEMS(&hello->names.tags, struct tag);
    size_t kept = 0;

    for (size_t i = 0; i < BUFFER_COUNT(&hello->names.tags, struct tag); i++) {
        if (!tags_find(guest->house->labels, labels[i].key) && strcmp(labels[i].key, "host") != 0)
            labels[kept++] = labels[i];
    }
    hello->names.tags.size = kept * sizeof *labels;
    hello->pid = (uint32_t)guest->peer.pid;
    hello->owner = owner_of(guest);
    hello->labels = guest->house->labels;
    hello->tag_values = guest->house->tag_values;
}

/* A hello is answered from the list of targets. */
static void pass_on(struct sdk_guest *guest, struct request *request)
{
    struct query *query = &request->command.query;
    enum command_type type = request->command.type;
    bool of_windows = type == COMMAND_DEMAND || type == COMMAND_WINDOWS;

    if (request->reply == REPLY_WELCOME)
        engine_greet(guest->house->engine, guest->id, &request->hello);
    if (request->reply == REPLY_WELCOME || (of_windows && !query->pids.size && !query->tags.size))
        buffer_append(&query->pids, &(uint32_t){(uint32_t)guest->peer.pid}, sizeof(uint32_t));
    query->owner = owner_of(guest);
    sdk_desk_ask(guest->house->desk, guest->caller, guest->encoding, request, NULL);
}

static void take_request(struct sdk_guest *guest, struct cursor message)
{
    const struct buffer bytes = {.data = (uint8_t *)message.at, .size = cursor_left(&message)};
    enum wire_encoding encoding = bytes.size && !bytes.data[0] ? WIRE_UNCOMPRESSED : WIRE_JSON;
    struct request request;
    struct error error;
    bool valid =
        request_read(&request, encoding, &bytes, guest->house->limits->message_size, &error);

    if (valid && request.reply == REPLY_WELCOME)
        complete_hello(guest, &request.hello);
    if (guest->state == GUEST_INSIDE) {
        if (valid)
            pass_on(guest, &request);
        else
            sdk_desk_ask(guest->house->desk, guest->caller, guest->encoding, &request, &error);
        return;
    }
    guest->encoding = encoding;
    if (valid && request.reply != REPLY_WELCOME)
        valid = error_set(&error, ERROR_INVALID, "the first message must be hello");
    if (valid && (guest->hello = heap_malloc(sizeof request))) {
        *guest->hello = request;
        guest->state = GUEST_KNOCKING;
        return;
    }
    if (valid)
        error_no_memory(&error);
    refuse_request(guest, &request, &error);
}

/* False if the next message is not all there, or is refused. */
static bool take_message(struct sdk_guest *guest, struct cursor *stream)
{
    struct cursor ahead = *stream;
    size_t size = cursor_u32(&ahead);
    struct error error = {0};

    if (ahead.failed || (size && !cursor_left(&ahead)))
        return false;

    bool marks = size && ahead.at[0] == SDK_BATCH_BYTE;
    size_t most = marks ? SDK_BATCH_MAX_SIZE : guest->house->limits->message_size;
    if (size > most)
        error_set(&error, ERROR_LIMIT, "a message of %zu bytes is too long; %s at most %zu", size,
                  marks ? "a batch of marks has" : "a request has", most);
    else if (marks && guest->state != GUEST_INSIDE)
        error_set(&error, ERROR_INVALID, "the first message must be hello");
    if (error.code) {
        mishap_add(MISHAP_SIZE, size > most);
        sdk_guest_refuse(guest, &error);
        return false;
    }

    struct cursor message = cursor_slice(&ahead, size);
    if (ahead.failed)
        return false;
    *stream = ahead;
    if (!marks)
        take_request(guest, message);
    else
        engine_mark(guest->house->engine, guest->id, message.at, size);
    return true;
}

/* Returns how many bytes it took. */
static size_t take_messages(struct sdk_guest *guest, const uint8_t *bytes, size_t size)
{
    struct cursor stream = cursor_over(bytes, size);

    while ((guest->state == GUEST_NEW || guest->state == GUEST_INSIDE) &&
           take_message(guest, &stream))
        continue;
    return size - cursor_left(&stream);
}

void sdk_guest_feed(struct sdk_guest *guest, const uint8_t *bytes, size_t size)
{
    struct buffer *unread = &guest->unread;

    if (unread->size) {
        buffer_append(unread, bytes, size);
        buffer_consume(unread,
                       unread->failed ? 0 : take_messages(guest, unread->data, unread->size));
    } else if (size) {
        size_t taken = take_messages(guest, bytes, size);

        if (taken < size)
            buffer_append(unread, bytes + taken, size - taken);
    }
    if (unread->failed && guest->state != GUEST_KNOCKING && guest->state != GUEST_LEAVING) {
        struct error error;

        error_set(&error, ERROR_LIMIT, "there is no memory for its message; raise --memory");
        log_warning("an SDK was disconnected: %s", error.text);
        mishap_add(MISHAP_MEMORY, 1);
        sdk_guest_refuse(guest, &error);
    } else if (!unread->size && !unread->failed) {
        buffer_free(unread);
    }
}

static bool is_invited(const struct sdk_guest *guest, struct error *error)
{
    const struct sdk_house *house = guest->house;
    pid_t pid = guest->peer.pid;

    if (!pid)
        return error_set(
            error, ERROR_FAILED,
            "the bridge cannot see your process; run it in your PID namespace, or in the host's");
    if (house->ancestor && !process_descends_from(pid, house->ancestor))
        return error_set(error, ERROR_FAILED,
                         "this helper serves only process %d and its descendants", house->ancestor);
    if (house->own_user && guest->peer.uid != geteuid() && !process_descends_from(pid, getpid()))
        return error_set(error, ERROR_FAILED,
                         "this bridge serves only the command that it launched");
    return true;
}

void sdk_guest_vet(struct sdk_guest *guest)
{
    if (is_invited(guest, &guest->refusal) &&
        roster_admit(guest->house->roster, &guest->hello->hello, &guest->refusal))
        guest->refusal.code = ERROR_NONE;
}

void sdk_guest_admit(struct sdk_guest *guest)
{
    guest->state = GUEST_INSIDE;
    if (guest->refusal.code)
        refuse_request(guest, guest->hello, &guest->refusal);
    else
        pass_on(guest, guest->hello);
    forget_hello(guest);
    sdk_guest_feed(guest, NULL, 0);
}
