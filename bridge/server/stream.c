/* WebSocket connections. */
#include "bridge/server/stream.h"

#include <inttypes.h>
#include <stdlib.h>

#include "bridge/server/allowance.h"
#include "bridge/server/conversation.h"
#include "bridge/server/server.h"
#include "core/heap.h"

/* So that one client with a long queue does not keep the others waiting. */
#define FRAGMENTS_PER_TURN 64

struct stream {
    struct lws *connection;
    struct conversation *conversation;
    enum wire_encoding encoding;
    struct buffer inbound;
    struct buffer outbound; /* LWS_PRE spare bytes, and one message */
    size_t sent;
    bool sending;
};

static void set_sending(struct stream *stream, bool sending)
{
    struct server *server = server_of(stream->connection);

    server->unsent = server->unsent - stream->sending + sending;
    stream->sending = sending;
    server_await(stream->connection, sending ? AWAIT_READING : AWAIT_NOTHING);
    if (sending)
        (void)lws_callback_on_writable(stream->connection);
}

static void has_reply(void *context)
{
    struct stream *stream = context;

    if (!stream->sending)
        set_sending(stream, true);
}

size_t stream_unsent(struct lws *connection)
{
    const struct stream *stream = lws_get_opaque_user_data(connection);

    return stream ? stream->outbound.size + conversation_backlog(stream->conversation) : 0;
}

static int open_stream(struct lws *connection)
{
    struct server *server = server_of(connection);
    struct visitor *visitor = server_visitor(connection);
    struct stream *stream = visitor && visitor->role ? heap_calloc(1, sizeof *stream) : NULL;

    if (!stream)
        return -1;
    visitor->plain = false;
    stream->connection = connection;
    stream->encoding = (enum wire_encoding)lws_get_protocol(connection)->id;
    stream->conversation =
        conversation_create(&server->board, stream->encoding,
                            (struct conversation_terms){&server->visitors.limits, server->period,
                                                        visitor->role != ROLE_OWNER},
                            has_reply, stream);
    if (!stream->conversation) {
        free(stream);
        return -1;
    }
    server_await(connection, AWAIT_NOTHING);
    lws_set_opaque_user_data(connection, stream);
    server->visitors.streams++;
    return 0;
}

static void close_stream(struct stream *stream)
{
    server_of(stream->connection)->unsent -= stream->sending;
    server_of(stream->connection)->visitors.streams--;
    lws_set_opaque_user_data(stream->connection, NULL);
    conversation_destroy(stream->conversation);
    buffer_free(&stream->inbound);
    buffer_free(&stream->outbound);
    free(stream);
}

static int hang_up(struct stream *stream, enum lws_close_status status, const char *reason)
{
    lws_close_reason(stream->connection, status, (uint8_t *)reason, strlen(reason));
    return -1;
}

static int receive(struct stream *stream, const void *bytes, size_t size)
{
    uint64_t most = server_of(stream->connection)->visitors.limits.message_size;
    char reason[80];

    /* Whoever speaks is there, even if it answers no ping. */
    lws_validity_confirmed(stream->connection);
    if (stream->inbound.size + size > most) {
        mishap_add(MISHAP_SIZE, 1);
        (void)snprintf(reason, sizeof reason,
                       "a request may have %" PRIu64 " bytes; see --max-message", most);
        return hang_up(stream, LWS_CLOSE_STATUS_MESSAGE_TOO_LARGE, reason);
    }
    if (!buffer_append(&stream->inbound, bytes, size))
        return hang_up(stream, LWS_CLOSE_STATUS_UNEXPECTED_CONDITION, "out of memory");
    if (!lws_is_final_fragment(stream->connection) ||
        lws_remaining_packet_payload(stream->connection))
        return 0;

    bool heard = conversation_hear(stream->conversation, &stream->inbound);
    buffer_clear(&stream->inbound);
    return heard
               ? 0
               : hang_up(stream, LWS_CLOSE_STATUS_POLICY_VIOLATION, "too many replies are unread");
}

/* False if nothing is left to send. */
static bool prepare_message(struct stream *stream)
{
    struct buffer *out = &stream->outbound;

    if (stream->sent < out->size)
        return true;
    if (out->capacity > STREAM_FRAGMENT)
        buffer_free(out);
    buffer_clear(out);
    (void)buffer_extend(out, LWS_PRE);
    stream->sent = LWS_PRE;
    return conversation_speak(stream->conversation, out);
}

static int send_more(struct stream *stream)
{
    struct buffer *out = &stream->outbound;

    for (int i = 0; i < FRAGMENTS_PER_TURN; i++) {
        if (!prepare_message(stream)) {
            set_sending(stream, false);
            return server_of(stream->connection)->leaving
                       ? hang_up(stream, LWS_CLOSE_STATUS_GOINGAWAY, "the bridge is stopping")
                       : 0;
        }
        if (out->failed)
            return hang_up(stream, LWS_CLOSE_STATUS_UNEXPECTED_CONDITION, "out of memory");
        if (i > 0 && lws_send_pipe_choked(stream->connection))
            break;

        /* The frame's header is written over bytes that have been sent already. */
        size_t size = MIN(out->size - stream->sent, STREAM_FRAGMENT - LWS_PRE);
        int flags =
            lws_write_ws_flags(stream->encoding == WIRE_JSON ? LWS_WRITE_TEXT : LWS_WRITE_BINARY,
                               stream->sent == LWS_PRE, stream->sent + size == out->size);
        if (lws_write(stream->connection, out->data + stream->sent, size,
                      (enum lws_write_protocol)flags) < 0)
            return -1;
        stream->sent += size;
    }
    set_sending(stream, true);
    return 0;
}

int stream_callback(struct lws *connection, enum lws_callback_reasons reason, void *user,
                    void *bytes, size_t size)
{
    (void)user;
    switch (reason) {
    case LWS_CALLBACK_ESTABLISHED:
        return open_stream(connection);
    case LWS_CALLBACK_RECEIVE:
    case LWS_CALLBACK_SERVER_WRITEABLE:
    case LWS_CALLBACK_CLOSED:
        break;
    default:
        return 0;
    }

    struct stream *stream = lws_get_opaque_user_data(connection);
    if (!stream)
        return -1;
    if (reason == LWS_CALLBACK_RECEIVE)
        return receive(stream, bytes, size);
    if (reason == LWS_CALLBACK_SERVER_WRITEABLE)
        return send_more(stream);
    close_stream(stream);
    return 0;
}
