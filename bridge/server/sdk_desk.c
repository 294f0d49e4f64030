/* The desk: the thread that answers the requests of SDKs. */
#include "bridge/server/sdk_desk.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bridge/server/conversation.h"
#include "core/heap.h"
#include "core/thread.h"
#include "session/system/descriptors.h"

#define MAX_BACKLOG (8 * MIB)
#define EVENTS_PER_TURN 64
#define LENGTH_SIZE 4

struct errand {
    struct letter letter;
    struct sdk_caller *caller;
};

struct question {
    struct errand errand;
    enum wire_encoding encoding;
    struct request request;
    struct error error;
};

struct sdk_caller {
    struct errand dismissal; /* made beforehand, so that it cannot fail */
    struct sdk_desk *desk;
    int fd;
    struct conversation *conversation;
    struct buffer unsent;
    size_t sent;
    bool watched; /* for room to send */
    bool deaf;    /* nothing can be sent any more */
};

struct sdk_desk {
    struct mailbox errands;
    struct switchboard board;
    _Atomic int64_t period;
    const struct limits *limits;
    int epoll;
    pthread_t thread;
    atomic_bool stopping;
    atomic_size_t leaving;
};

/* A client must not wait for what cannot come. It may still have marks on their way, as may one
 * that has left, so the other half of its connection stays. */
static void stop_sending(struct sdk_caller *caller)
{
    caller->deaf = true;
    (void)shutdown(caller->fd, SHUT_WR);
}

static void watch(struct sdk_caller *caller, bool watched)
{
    struct epoll_event event = {.events = EPOLLOUT, .data.ptr = caller};

    if (watched == caller->watched)
        return;
    if (epoll_ctl(caller->desk->epoll, watched ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, caller->fd,
                  &event) == 0)
        caller->watched = watched;
    else
        stop_sending(caller);
}

static void has_reply(void *caller)
{
    watch(caller, true);
}

static bool next_reply(struct sdk_caller *caller)
{
    struct buffer *out = &caller->unsent;

    buffer_free(out);
    caller->sent = 0;
    if (!buffer_extend(out, LENGTH_SIZE) || !conversation_speak(caller->conversation, out) ||
        out->failed) {
        if (out->failed)
            (void)shutdown(caller->fd, SHUT_RDWR);
        buffer_free(out);
        return false;
    }
    memcpy(out->data, &(uint32_t){htole32((uint32_t)(out->size - LENGTH_SIZE))}, LENGTH_SIZE);
    return true;
}

/* Sends one reply, or as much of it as there is room for. True if more can be sent at once. */
static bool send_more(struct sdk_caller *caller)
{
    if (caller->sent == caller->unsent.size && !next_reply(caller)) {
        watch(caller, false);
        return false;
    }

    size_t left = caller->unsent.size - caller->sent;
    ssize_t sent = caller->deaf
                       ? -1
                       : send(caller->fd, caller->unsent.data + caller->sent, left, MSG_NOSIGNAL);
    if (sent < 0 && !caller->deaf && errno != EAGAIN && errno != EINTR)
        stop_sending(caller);
    caller->sent += caller->deaf ? left : (size_t)MAX(sent, 0);
    return caller->sent == caller->unsent.size;
}

static void answer(struct sdk_desk *desk, struct question *question)
{
    struct sdk_caller *caller = question->errand.caller;

    caller->desk = desk;
    if (!caller->conversation)
        caller->conversation = conversation_create(
            &desk->board, question->encoding,
            (struct conversation_terms){desk->limits, desk->period, false}, has_reply, caller);
    if (!caller->conversation ||
        !conversation_take(caller->conversation, &question->request, &question->error))
        (void)shutdown(caller->fd, SHUT_RDWR);
    request_free(&question->request);
    free(question);
}

static void dismiss(struct sdk_caller *caller)
{
    while (caller->conversation && !caller->deaf && send_more(caller))
        continue;
    if (caller->conversation) {
        watch(caller, false);
        conversation_destroy(caller->conversation);
    }
    buffer_free(&caller->unsent);
    (void)close(caller->fd);
    free(caller);
}

static void run_errands(struct sdk_desk *desk)
{
    for (struct letter *letter = mailbox_take(&desk->errands), *next; letter; letter = next) {
        struct errand *errand = (struct errand *)letter;

        next = letter->next;
        if (errand == &errand->caller->dismissal) {
            dismiss(errand->caller);
            desk->leaving--;
        } else {
            answer(desk, (struct question *)errand);
        }
    }
}

static void *run(void *argument)
{
    struct sdk_desk *desk = argument;
    struct epoll_event events[EVENTS_PER_TURN];

    while (!desk->stopping) {
        int count = epoll_wait(desk->epoll, events, EVENTS_PER_TURN, -1);

        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr)
                (void)send_more(events[i].data.ptr);
        }
        run_errands(desk);
        switchboard_route(&desk->board);
    }
    return NULL;
}

static bool watch_mailbox(const struct sdk_desk *desk, const struct mailbox *mailbox)
{
    return epoll_ctl(desk->epoll, EPOLL_CTL_ADD, mailbox->fd,
                     &(struct epoll_event){.events = EPOLLIN}) == 0;
}

static void destroy(struct sdk_desk *desk)
{
    run_errands(desk);
    switchboard_close(&desk->board);
    mailbox_close(&desk->errands);
    descriptor_close(&desk->epoll);
    free(desk);
}

struct sdk_desk *sdk_desk_start(struct engine *engine, int64_t period, const struct limits *limits,
                                struct error *error)
{
    struct sdk_desk *desk = heap_calloc(1, sizeof *desk);

    if (!desk || !mailbox_open(&desk->errands, error)) {
        if (!desk)
            error_no_memory(error);
        free(desk);
        return NULL;
    }
    desk->period = period;
    desk->limits = limits;
    desk->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (switchboard_open(&desk->board, engine, error) &&
        ((watch_mailbox(desk, &desk->errands) && watch_mailbox(desk, desk->board.answers)) ||
         error_no_descriptors(error)) &&
        thread_start(&desk->thread, "sdk-desk", run, desk, error))
        return desk;
    destroy(desk);
    return NULL;
}

void sdk_desk_stop(struct sdk_desk *desk)
{
    desk->stopping = true;
    (void)eventfd_write(desk->errands.fd, 1);
    (void)pthread_join(desk->thread, NULL);
    destroy(desk);
}

bool sdk_desk_is_behind(const struct sdk_desk *desk)
{
    return mailbox_is_full(&desk->errands, MAX_BACKLOG);
}

struct sdk_caller *sdk_desk_admit(int fd)
{
    struct sdk_caller *caller = heap_malloc(sizeof *caller);

    if (caller)
        *caller = (struct sdk_caller){.dismissal.caller = caller, .fd = fd};
    return caller;
}

void sdk_desk_ask(struct sdk_desk *desk, struct sdk_caller *caller, enum wire_encoding encoding,
                  struct request *request, const struct error *error)
{
    struct question *question = heap_malloc(sizeof *question);

    if (!question) {
        request_free(request);
        (void)shutdown(caller->fd, SHUT_RDWR);
        return;
    }
    *question = (struct question){
        .errand = {{.bytes = sizeof *question + request->command.query.text.bytes}, caller},
        .encoding = encoding,
        .request = *request,
        .error = error ? *error : (struct error){0}};
    *request = (struct request){.id = ""};
    mailbox_post(&desk->errands, &question->errand.letter);
}

void sdk_desk_dismiss(struct sdk_desk *desk, struct sdk_caller *caller)
{
    desk->leaving++;
    mailbox_post(&desk->errands, &caller->dismissal.letter);
}

size_t sdk_desk_count_leaving(const struct sdk_desk *desk)
{
    return desk->leaving;
}

void sdk_desk_set_period(struct sdk_desk *desk, int64_t period)
{
    desk->period = period;
}
