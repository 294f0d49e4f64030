/* It sleeps on a condition and not in poll(), so that waking it takes no descriptor. It watches the
 * socket only while a reply is due or the bridge is slow to read, and otherwise glances at it. */
#include "sender.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "client.h"
#include "dial.h"

#define FIRST_DELAY (100 * MILLISECOND)
#define LAST_DELAY (5000 * MILLISECOND)
#define STEADY (10000 * MILLISECOND) /* a connection that lasts this long resets the delay */
#define GLANCE (1000 * MILLISECOND)
#define FAREWELL (100 * MILLISECOND)
#define AWAITING_MS 2 /* how long a new call waits behind one that has no reply yet */
#define BLOCKED_MS 50
#define REPLY_LIMIT (256 * 1024 * 1024)

struct link {
    const uint8_t *output; /* what is left of the message being sent */
    size_t unsent;
    char *request;  /* the memory of that message, if it is a call's */
    uint64_t asked; /* the last call whose earlier marks have all been taken */

    uint32_t length; /* of the reply being received, as on the wire */
    char *reply;
    size_t received; /* of the length until there is a `reply` */

    char why[MESSAGE_SIZE];
};

static bool hang_up(struct link *link, const char *why)
{
    snprintf(link->why, sizeof link->why, "%s", why);
    return false;
}

static void note_welcome(const char *welcome)
{
    struct flametap_status status = {0};

    json_text(json_member(welcome, "profiler_id"), status.profiler_id, sizeof status.profiler_id);
    json_text(json_member(welcome, "sampler"), status.sampler, sizeof status.sampler);
    json_text(json_member(welcome, "hint"), status.message, sizeof status.message);

    bool on_demand = json_is_true(json_member(welcome, "on_demand"));

    client_lock();
    client.status = status;
    client.on_demand = on_demand;
    client.welcomed = true;
    pthread_cond_broadcast(&client.answered);
    client_unlock();
}

/* Takes over the reply. False if the bridge will not have this client. */
static bool deliver(struct link *link, char *reply)
{
    char id[24];

    json_text(json_member(reply, "id"), id, sizeof id);
    if (id[0] == '\0' || strcmp(id, "hello") == 0) {
        const char *welcome = json_member(reply, "welcome");
        const char *refusal = json_member(json_member(reply, "error"), "message");

        if (welcome)
            note_welcome(welcome);
        if (refusal)
            json_text(refusal, link->why, sizeof link->why);
        free(reply);
        return !refusal;
    }

    uint64_t number = strtoull(id, NULL, 10);

    client_lock();
    for (struct call *call = client.calls; call && reply; call = call->next) {
        if (!call->done && call->id == number) {
            call->reply = reply;
            call->done = true;
            reply = NULL;
            pthread_cond_broadcast(&client.answered);
        }
    }
    client_unlock();
    free(reply);
    return true;
}

/* Reads what has come, up to the end of one reply. */
static bool receive(struct link *link)
{
    for (;;) {
        char *reply = link->reply, *to = reply ? reply : (char *)&link->length;
        size_t size = reply ? le32toh(link->length) : sizeof link->length;
        ssize_t got = recv(client.socket, to + link->received, size - link->received, 0);

        if (got < 0 && (errno == EAGAIN || errno == EINTR))
            return true;
        if (got <= 0)
            return hang_up(link, "the bridge closed the connection");
        link->received += (size_t)got;
        if (link->received < size)
            continue;
        link->received = 0;
        if (reply) {
            link->reply = NULL;
            reply[size] = '\0';
            return deliver(link, reply);
        }
        size = le32toh(link->length);
        if (size == 0 || size > REPLY_LIMIT)
            return hang_up(link, "the bridge sent a reply that is empty or has over 256 MiB");
        if (!(link->reply = malloc(size + 1)))
            return hang_up(link, "there is no memory for the bridge's reply");
    }
}

/* A failure is left to receive(), which first finds what the bridge had to say. */
static void transmit(struct link *link)
{
    ssize_t sent = send(client.socket, link->output, link->unsent, MSG_NOSIGNAL);

    if (sent >= 0) {
        link->output += sent;
        link->unsent -= (size_t)sent;
    } else if (errno != EAGAIN && errno != EINTR) {
        link->unsent = 0;
        shutdown(client.socket, SHUT_RDWR);
    }
}

static struct call *oldest_unsent_call(void)
{
    struct call *oldest = NULL;

    for (struct call *call = client.calls; call; call = call->next)
        if (!call->done && call->request.data)
            oldest = call;
    return oldest;
}

/* The bridge takes only so many requests at once, and one for a span that never ends would stay. */
static void choose_cancel(struct link *link)
{
    struct message message = {0};
    char id[24];

    snprintf(id, sizeof id, "%" PRIu64, client.abandoned[--client.abandoned_count]);
    json_open(&message, NULL, '{');
    json_put_text(&message, "id", id);
    json_open(&message, "cancel", '{');
    json_close(&message, '}');
    json_close(&message, '}');
    link->request = message.data;
    link->output = (const uint8_t *)message.data;
    link->unsent = message.error ? 0 : message.size;
}

/* Chooses the next message, if one is due. A call goes after all the marks made before it. */
static void choose_output(struct link *link)
{
    struct call *call = oldest_unsent_call();
    uint64_t now = clock_now();
    bool flushed = call && call->place <= link->asked;

    client.queue.in_flight = 0;
    if (!flushed && (call || (client.due && client.due <= now) || client.phase == STOPPING)) {
        link->output = queue_take(&client.queue, now, &link->unsent);
        link->asked = client.last_place;
        client.due = 0;
    }
    if (call && !link->unsent) {
        link->request = call->request.data;
        link->output = (const uint8_t *)link->request;
        link->unsent = call->request.size;
        call->request.data = NULL;
    }
    if (client.abandoned_count && !link->unsent && !link->request)
        choose_cancel(link);
}

/* Waits for something to send, unless a reply is due. Gives how long to watch the socket. */
static int await_work(struct link *link, uint64_t connected)
{
    int patience = 0;

    free(link->request);
    link->request = NULL;
    client_lock();
    choose_output(link);
    if (!link->unsent && client.phase == RUNNING) {
        uint64_t now = clock_now();

        if (client.calls || link->reply || (!client.welcomed && now - connected < GLANCE)) {
            patience = AWAITING_MS;
        } else {
            client_wait(&client.work, client.due ? client.due : now + GLANCE);
            choose_output(link);
        }
    }
    client_unlock();
    return patience;
}

/* Returns when the connection is lost, or all is sent after a stop. */
static void converse(struct link *link)
{
    uint64_t connected = clock_now(), deadline = UINT64_MAX;

    link->output = (const uint8_t *)client.config.hello.data;
    link->unsent = client.config.hello.size;
    for (;;) {
        bool stopping = client.phase == STOPPING;
        int patience = link->unsent ? BLOCKED_MS : await_work(link, connected);
        struct pollfd socket = {.fd = client.socket,
                                .events = POLLIN | (link->unsent ? POLLOUT : 0)};

        if (stopping && deadline == UINT64_MAX)
            deadline = clock_now() + FAREWELL;
        /* A helper takes our marks only if it finds us alive. */
        if (stopping && !link->unsent) {
            if (client.welcomed || clock_now() > deadline)
                return;
            patience = AWAITING_MS;
        }
        poll(&socket, 1, patience);
        if (!dial_is_ours()) {
            hang_up(link, "the application closed the SDK's descriptor");
            return;
        }
        if (link->unsent)
            transmit(link);
        if (socket.revents & ~POLLOUT && !receive(link))
            return;
        if (link->unsent && clock_now() > deadline)
            return;
    }
}

/* False if the client is stopping. */
static bool rest(const char *why, uint64_t delay)
{
    uint64_t deadline = clock_now() + delay;

    client_lock();
    client.status = (struct flametap_status){0};
    snprintf(client.status.message, MESSAGE_SIZE, "%s", why);
    client_disconnect();
    while (client.phase == RUNNING && client_wait(&client.work, deadline))
        continue;

    bool again = client.open = client.phase == RUNNING;

    client_unlock();
    return again;
}

void *sender_run(void *unused)
{
    pthread_setname_np(pthread_self(), "flametap");
    for (uint64_t delay = FIRST_DELAY;; delay = delay < LAST_DELAY / 2 ? 2 * delay : LAST_DELAY) {
        struct link link = {0};

        if (dial(link.why)) {
            uint64_t connected = clock_now();

            hang_up(&link, "flametap_stop() was called");
            converse(&link);
            free(link.request);
            free(link.reply);
            if (clock_now() - connected >= STEADY)
                delay = FIRST_DELAY;
        }
        if (!rest(link.why, delay))
            return unused;
    }
}
