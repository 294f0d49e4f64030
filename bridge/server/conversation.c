/* One client's requests and replies. */
#include "bridge/server/conversation.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "bridge/server/access.h"
#include "bridge/server/allowance.h"
#include "core/ceiling.h"
#include "core/clock.h"
#include "core/heap.h"
#include "core/limit.h"
#include "core/random.h"
#include "core/util.h"
#include "proto/reply.h"

/* How to send an answer that is not sent as it is. */
struct form {
    enum reply_form reply;
    const struct format *format;
    struct format_options options;
};

/* A request that has more replies to come. */
struct topic {
    struct call call;
    struct conversation *conversation;
    enum command_type type;
    struct form *form; /* or NULL */
    uint64_t dropped;
    char id[];
};

struct waiting {
    STAILQ_ENTRY(waiting) link;
    struct answer *answer;
    struct form *form; /* or NULL */
    size_t bytes;
    char id[];
};

struct conversation {
    struct switchboard *board;
    enum wire_encoding encoding;
    struct conversation_terms terms;
    void (*has_reply)(void *context);
    void *context;
    struct pace pace;
    struct table topics; /* the hash of an id -> struct topic */
    size_t queries;
    STAILQ_HEAD(, waiting) queue;
    size_t backlog;
    bool has_dropped; /* and not every topic has said so yet */
    struct dictionary dictionary;
};

struct conversation *conversation_create(struct switchboard *board, enum wire_encoding encoding,
                                         struct conversation_terms terms,
                                         void (*has_reply)(void *context), void *context)
{
    struct conversation *conversation = heap_malloc(sizeof *conversation);

    if (conversation) {
        *conversation = (struct conversation){.board = board,
                                              .encoding = encoding,
                                              .terms = terms,
                                              .has_reply = has_reply,
                                              .context = context};
        STAILQ_INIT(&conversation->queue);
    }
    return conversation;
}

/* What waits is allocated whatever the ceiling says. */
static bool has_room(const struct conversation *conversation)
{
    return conversation->backlog <
           (ceiling_allows(CEILING_QUERIES) ? LIMIT_BACKLOG : ceiling_fit(LIMIT_BACKLOG));
}

size_t conversation_backlog(const struct conversation *conversation)
{
    return conversation->backlog;
}

static void remove_first(struct conversation *conversation)
{
    struct waiting *first = STAILQ_FIRST(&conversation->queue);

    STAILQ_REMOVE_HEAD(&conversation->queue, link);
    conversation->backlog -= first->bytes;
    answer_destroy(first->answer);
    free(first->form);
    free(first);
}

void conversation_destroy(struct conversation *conversation)
{
    size_t position = 0;

    for (struct table_slot *slot; (slot = table_next(&conversation->topics, &position));) {
        struct topic *topic = table_pointer(slot->value);

        switchboard_cancel(conversation->board, &topic->call);
        free(topic->form);
        free(topic);
    }
    while (!STAILQ_EMPTY(&conversation->queue))
        remove_first(conversation);
    table_free(&conversation->topics);
    dictionary_free(&conversation->dictionary);
    free(conversation);
}

/* Takes over the answer and the form. */
static void enqueue(struct conversation *conversation, const char *id, struct answer *answer,
                    struct form *form)
{
    size_t size = strlen(id) + 1;
    struct waiting *waiting = heap_insist(sizeof *waiting + size);

    waiting->answer = answer;
    waiting->form = form;
    waiting->bytes = sizeof *waiting + size + answer_bytes(answer);
    memcpy(waiting->id, id, size);
    STAILQ_INSERT_TAIL(&conversation->queue, waiting, link);
    conversation->backlog += waiting->bytes;
    conversation->has_reply(conversation->context);
}

static void remove_topic(struct topic *topic)
{
    struct conversation *conversation = topic->conversation;

    switchboard_cancel(conversation->board, &topic->call);
    conversation->queries -= topic->type != COMMAND_ATTACH;
    table_remove(&conversation->topics, hash_text(topic->id, 0));
    free(topic->form);
    free(topic);
}

static void answered(struct call *call, struct answer *answer)
{
    struct topic *topic = (struct topic *)call;
    struct conversation *conversation = topic->conversation;
    bool last = answer->last;
    struct error error;

    topic->dropped += answer->dropped;
    if (answer->update && conversation->backlog > ceiling_fit(LIMIT_UPDATE_BACKLOG)) {
        topic->dropped++;
        mishap_add(MISHAP_UPDATE, 1);
        conversation->has_dropped = true;
        answer_destroy(answer);
        return;
    }
    if (last && conversation->backlog > ceiling_fit(LIMIT_ANSWER_BACKLOG)) {
        error_set(&error, ERROR_LIMIT, "the answer was dropped, because earlier ones are unread");
        answer_fail(answer, &error);
        mishap_add(MISHAP_ANSWER, 1);
    }
    answer->dropped = topic->dropped;
    enqueue(conversation, topic->id, answer, topic->form);
    topic->dropped = 0;
    topic->form = NULL;
    if (last)
        remove_topic(topic);
}

static bool choose_form(struct topic *topic, const struct request *request, struct error *error)
{
    if (request->reply == REPLY_PLAIN)
        return true;
    topic->form = heap_malloc(sizeof *topic->form);
    if (!topic->form)
        return error_no_memory(error);
    *topic->form = (struct form){request->reply, request->format, request->options};
    if (!request->options.period)
        topic->form->options.period = topic->conversation->terms.period;
    topic->form->options.now = clock_now() + clock_wall_offset();
    return true;
}

static bool begin_topic(struct conversation *conversation, struct request *request,
                        struct error *error)
{
    struct command *command = &request->command;
    struct query *query = &command->query;
    size_t size = strlen(request->id) + 1;

    if (command->type != COMMAND_ATTACH && conversation->queries == LIMIT_QUERIES)
        return error_set(error, ERROR_LIMIT,
                         "%d requests are under way on this connection; wait for one, or cancel it",
                         LIMIT_QUERIES);
    if (command->type == COMMAND_ATTACH && !id_is_set(query->trace_id, sizeof query->trace_id))
        (void)random_fill(query->trace_id, sizeof query->trace_id);
    if (command->type == COMMAND_ATTACH && !id_is_set(query->span_id, sizeof query->span_id))
        (void)random_fill(query->span_id, sizeof query->span_id);

    struct topic *topic = heap_malloc(sizeof *topic + size);
    if (!topic)
        return error_no_memory(error);
    *topic = (struct topic){
        .call.answered = answered, .conversation = conversation, .type = command->type};
    memcpy(topic->id, request->id, size);
    conversation->queries += topic->type != COMMAND_ATTACH;
    if ((table_put_pointer(&conversation->topics, hash_text(topic->id, 0), topic) ||
         error_no_memory(error)) &&
        choose_form(topic, request, error) &&
        switchboard_call(conversation->board, &topic->call, command, error))
        return true;
    remove_topic(topic);
    return false;
}

static bool obey(struct conversation *conversation, struct topic *topic, struct request *request,
                 struct error *error)
{
    struct command *command = &request->command;

    if (command->type != COMMAND_STOP && command->type != COMMAND_CANCEL)
        return topic ? error_set(error, ERROR_INVALID, "that id is in use; choose another")
                     : begin_topic(conversation, request, error);
    if (!topic)
        return error_set(error, ERROR_NOT_FOUND,
                         "nothing with that id is under way on this connection");
    if (command->type == COMMAND_STOP && topic->type != COMMAND_ATTACH)
        return error_set(error, ERROR_INVALID,
                         "only an attached transaction is detached; use cancel");
    if (command->type == COMMAND_STOP) {
        switchboard_amend(conversation->board, &topic->call, command);
        return true;
    }

    struct answer *answer = answer_create(0);
    answer->last = true;
    answer->message = "cancelled";
    answered(&topic->call, answer);
    return true;
}

/* What ends something that is under way is never too fast: to refuse it would leave that open. */
static bool is_allowed(struct conversation *conversation, const struct topic *topic,
                       enum command_type type, struct error *error)
{
    if (conversation->terms.read_only && !command_only_reads(type)) {
        mishap_add(MISHAP_DENIED, 1);
        return error_set(error, ERROR_INVALID, ACCESS_READ_ONLY);
    }
    return (topic && (type == COMMAND_STOP || type == COMMAND_CANCEL)) ||
           pace_admit(&conversation->pace, conversation->terms.limits->message_rate, clock_now(),
                      error);
}

bool conversation_take(struct conversation *conversation, struct request *request,
                       struct error *error)
{
    struct topic *topic = table_get_pointer(&conversation->topics, hash_text(request->id, 0));

    if (!error->code && is_allowed(conversation, topic, request->command.type, error) &&
        obey(conversation, topic, request, error))
        return has_room(conversation);

    struct answer *answer = answer_create(0);
    answer_fail(answer, error);
    /* A wrong request does not end what was already under way with its id. */
    answer->last = !topic;
    enqueue(conversation, request->id, answer, NULL);
    return has_room(conversation);
}

bool conversation_hear(struct conversation *conversation, const struct buffer *message)
{
    struct request request;
    struct error error;
    size_t most = conversation->terms.limits->message_size;

    if (request_read(&request, conversation->encoding, message, most, &error))
        error.code = ERROR_NONE;
    if (!error.code && request.reply == REPLY_WELCOME)
        error_set(&error, ERROR_INVALID, "hello is only for the SDK socket");

    bool fine = conversation_take(conversation, &request, &error);
    request_free(&request);
    return fine;
}

/* A client that has caught up must hear of its losses even if no update follows. */
static void announce_drops(struct conversation *conversation)
{
    size_t position = 0;

    conversation->has_dropped = false;
    for (struct table_slot *slot; (slot = table_next(&conversation->topics, &position));) {
        struct topic *topic = table_pointer(slot->value);

        if (topic->dropped)
            answered(&topic->call, answer_create(0));
    }
}

/* A reply that did not fit in memory costs the client that reply, and not its connection. */
static void speak_of_loss(struct conversation *conversation, const struct waiting *lost,
                          struct buffer *out)
{
    struct answer notice = {.dropped = lost->answer->dropped + 1};
    struct error error;

    conversation->dictionary.must_reset = true;
    if (lost->answer->last && !error_no_memory(&error))
        notice = (struct answer){.last = true, .failure = error.code, .message = error.text};
    reply_write(out, conversation->encoding, lost->id, &notice, &conversation->dictionary);
}

bool conversation_speak(struct conversation *conversation, struct buffer *out)
{
    if (STAILQ_EMPTY(&conversation->queue) && conversation->has_dropped)
        announce_drops(conversation);

    const struct waiting *first = STAILQ_FIRST(&conversation->queue);
    if (!first)
        return false;

    const struct form *form = first->form;
    size_t before = out->size;
    bool was_failed = out->failed;
    if (form && form->reply == REPLY_FILE && first->answer->profile)
        reply_write_file(out, conversation->encoding, first->id, first->answer->profile,
                         form->format, &form->options);
    else if (form && form->reply == REPLY_WELCOME && first->answer->list && !first->answer->failure)
        reply_write_welcome(out, conversation->encoding, first->id, first->answer);
    else
        reply_write(out, conversation->encoding, first->id, first->answer,
                    &conversation->dictionary);
    if (out->failed && !was_failed) {
        out->size = before;
        out->failed = false;
        speak_of_loss(conversation, first, out);
    }
    remove_first(conversation);
    return true;
}
