/* flametap watch: a bridge's transactions, or its hottest functions, in a terminal. */
#include "bridge/commands/commands.h"

#include <inttypes.h>
#include <libwebsockets.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "bridge/commands/client.h"
#include "bridge/server/server.h"
#include "bridge/settings/secrets.h"
#include "core/clock.h"
#include "core/log.h"
#include "core/text.h"
#include "core/units.h"
#include "core/util.h"
#include "proto/glossary.h"
#include "proto/ranking.h"
#include "proto/request.h"

#define FUNCTIONS_PER_TRANSACTION 3
#define FUNCTIONS_PER_INTERVAL 20

struct watcher {
    const struct settings *settings;
    struct glossary glossary;
    struct buffer screen;
    struct error error;
    bool provisional; /* it shows functions only because it knows of no transactions yet */
    bool asking;      /* for the targets again; that id is taken until the answer comes */
};

static void append_clean(struct buffer *out, const char *text)
{
    char clean[QUERY_MAX_TEXT];

    buffer_append(out, clean, text_clean(clean, sizeof clean, text, strlen(text)));
}

static void append_time(struct buffer *out, uint64_t wall_time)
{
    struct tm local = {0};

    (void)localtime_r(&(time_t){(time_t)(wall_time / SECOND)}, &local);
    buffer_printf(out, "%02d:%02d:%02d.%03d", local.tm_hour, local.tm_min, local.tm_sec,
                  (int)(wall_time % SECOND / MILLISECOND));
}

static void append_notes(struct buffer *out, const Flametap__V1__Profile *message)
{
    for (size_t i = 0; i < message->n_notes; i++) {
        buffer_append_text(out, "    note: ");
        append_clean(out, message->notes[i]);
        buffer_append_byte(out, '\n');
    }
}

static void show_transaction(struct buffer *out, const Flametap__V1__Reply *reply,
                             const struct profile *profile)
{
    const Flametap__V1__Transaction *transaction = reply->transaction;
    double whole = (double)MAX(profile_total(profile).time, 1);
    struct buffer ranking = {0};

    append_time(out, transaction->start);
    buffer_append_text(out, "  ");
    append_clean(out, transaction->name[0] ? transaction->name : "(no name)");
    buffer_append_text(out, transaction->status[0] ? "  " : "");
    append_clean(out, transaction->status);
    buffer_append_text(out, transaction->failed ? "  FAILED" : "");
    buffer_printf(out, "  %s", units_write_duration((int64_t)transaction->duration).text);
    if (transaction->trace_id[0] || transaction->span_id[0]) {
        buffer_append_text(out, transaction->trace_id[0] ? "  trace " : "  span ");
        append_clean(out, transaction->trace_id[0] ? transaction->trace_id : transaction->span_id);
    }
    buffer_append_byte(out, '\n');

    ranking_make(&ranking, profile);
    for (size_t i = 0;
         i < MIN(BUFFER_COUNT(&ranking, struct ranked_function), FUNCTIONS_PER_TRANSACTION); i++) {
        const struct ranked_function *function = &BUFFER_ITEMS(&ranking, struct ranked_function)[i];
        bool span = function->frame->kind == FRAME_AWAIT && function->frame->name[0] != '[';
        double share = 100 * (double)function->self.time / whole;

        if (share >= 1)
            buffer_printf(out, "    %3.0f%% %7s  %s%s\n", share,
                          counted_write(&profile->counted, function->self.time).text,
                          span ? "[awaiting] " : "", function->frame->name);
    }
    append_notes(out, reply->profile);
    buffer_free(&ranking);
}

static void show_interval(struct buffer *out, const Flametap__V1__Profile *message,
                          const struct profile *profile)
{
    struct winsize window = {0};
    size_t lines = FUNCTIONS_PER_INTERVAL;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0) {
        buffer_append_text(out, "\033[H\033[J");
        if (window.ws_row > 5 + message->n_notes)
            lines = window.ws_row - 4 - message->n_notes;
    }
    append_time(out, message->end ? message->end : (uint64_t)(clock_now() + clock_wall_offset()));
    buffer_printf(out, "  %s ", counted_write(&profile->counted, profile_total(profile).time).text);
    if (counted_is_set(&profile->counted)) {
        buffer_append_text(out, profile->counted.name);
    } else {
        buffer_append_text(out, "of ");
        append_clean(out, message->kind);
        buffer_append_text(out, " time");
    }
    buffer_printf(out, " in %s\n",
                  units_write_duration((int64_t)(message->end - message->start)).text);
    append_notes(out, message);
    ranking_write(out, profile, lines);
    buffer_append_byte(out, '\n');
}

/* False also when nobody reads our output any more. */
static bool show(struct watcher *watcher, const Flametap__V1__Reply *reply)
{
    struct profile *profile = profile_create(KIND_WALL, SIZE_MAX);
    struct buffer *out = &watcher->screen;
    enum kind kind;
    struct error ignored;

    if (!profile)
        return error_no_memory(&watcher->error);

    bool valid = glossary_read_rows(&watcher->glossary, reply->profile, profile, &watcher->error);
    if (valid && kind_read(reply->profile->kind, &kind, &ignored))
        profile->counted = kind_counted(kind);
    buffer_clear(out);
    if (valid && reply->transaction)
        show_transaction(out, reply, profile);
    else if (valid)
        show_interval(out, reply->profile, profile);
    profile_destroy(profile);
    (void)fputs(buffer_borrow_text(out), stdout);
    return valid && command_flush(&watcher->error);
}

/* An SDK may not have begun its first transaction yet. */
static bool has_sdk(const Flametap__V1__Target *target)
{
    for (size_t i = 0; i < target->n_labels; i++) {
        if (strcmp(target->labels[i]->key, "sdk") == 0)
            return true;
    }
    return false;
}

static bool traces_requests(const Flametap__V1__Reply *reply)
{
    for (size_t i = 0; i < reply->n_targets; i++) {
        if (strcmp(reply->targets[i]->requests, "off") != 0 || has_sdk(reply->targets[i]))
            return true;
    }
    return reply->n_targets == 0;
}

static bool subscribe(struct watcher *watcher, struct client *client, bool transactions)
{
    Flametap__V1__Request request = FLAMETAP__V1__REQUEST__INIT;
    Flametap__V1__Watch watch = FLAMETAP__V1__WATCH__INIT;
    Flametap__V1__Follow follow = FLAMETAP__V1__FOLLOW__INIT;
    struct arena arena = {0};
    char interval[32];

    (void)snprintf(interval, sizeof interval, "%" PRId64 "ns", watcher->settings->interval);
    watch.query = follow.query = request_make_filter(&watcher->settings->query, &arena);
    watch.profiles = true;
    follow.interval = interval;
    request.id = transactions ? "watch" : "follow";
    if (transactions) {
        request.action_case = FLAMETAP__V1__REQUEST__ACTION_WATCH;
        request.watch = &watch;
    } else {
        request.action_case = FLAMETAP__V1__REQUEST__ACTION_FOLLOW;
        request.follow = &follow;
    }

    bool made = !arena.failed || error_no_memory(&watcher->error);
    /* The first transactions ended while it still showed functions. */
    if (made && transactions && watcher->provisional)
        watch.query->last = "1m";
    if (made)
        client_send(client, &request);
    arena_free(&arena);
    return made;
}

static void make_census(Flametap__V1__Request *request, Flametap__V1__Query *everything)
{
    flametap__v1__request__init(request);
    flametap__v1__query__init(everything);
    request->id = "targets";
    request->action_case = FLAMETAP__V1__REQUEST__ACTION_LIST_TARGETS;
    request->list_targets = everything;
}

/* An SDK may connect at any time after its process has become a target. */
static void ask_again(struct watcher *watcher, struct client *client)
{
    Flametap__V1__Request request;
    Flametap__V1__Query everything;

    if (watcher->asking)
        return;
    watcher->asking = true;
    make_census(&request, &everything);
    request.id = "again";
    client_send(client, &request);
}

static bool turn_to_transactions(struct watcher *watcher, struct client *client)
{
    Flametap__V1__Request request = FLAMETAP__V1__REQUEST__INIT;
    Flametap__V1__Cancel cancel = FLAMETAP__V1__CANCEL__INIT;

    request.id = "follow";
    request.action_case = FLAMETAP__V1__REQUEST__ACTION_CANCEL;
    request.cancel = &cancel;
    client_send(client, &request);

    bool subscribed = subscribe(watcher, client, true);
    watcher->provisional = false;
    return subscribed;
}

static bool heard(void *context, struct client *client, const Flametap__V1__Reply *reply)
{
    struct watcher *watcher = context;
    const struct settings *settings = watcher->settings;

    if (reply->error)
        return error_set(&watcher->error, ERROR_FAILED, "the bridge says: %s",
                         reply->error->message);
    if (strcmp(reply->id, "targets") == 0) {
        bool needs_transactions =
            settings->transactions || query_names_transactions(&settings->query);

        if (needs_transactions && !traces_requests(reply) && !settings->requests)
            log_line("the bridge traces no requests, so only attached transactions will show; "
                     "for .NET, start serve with --requests; for others, use an SDK");
        watcher->provisional = !settings->top && !needs_transactions && !traces_requests(reply);
        return subscribe(watcher, client, !settings->top && !watcher->provisional);
    }
    if (strcmp(reply->id, "again") == 0) {
        watcher->asking = false;
        return !watcher->provisional || !reply->n_targets || !traces_requests(reply) ||
               turn_to_transactions(watcher, client);
    }
    if (reply->dropped)
        log_warning("%" PRIu64 " updates were dropped, because they were not read in time",
                    reply->dropped);
    if (reply->dictionary &&
        !glossary_learn(&watcher->glossary, reply->dictionary, &watcher->error))
        return false;
    if (strcmp(reply->id, "follow") == 0 && !settings->top && !watcher->provisional)
        return true;
    if (reply->profile && !show(watcher, reply))
        return false;
    if (watcher->provisional && !reply->last)
        ask_again(watcher, client);
    if (reply->last && reply->message[0] && settings->operand)
        log_line("the stream is over: %s", reply->message);
    return !reply->last;
}

int watch_run(const struct settings *settings, const char *link)
{
    struct watcher watcher = {.settings = settings};
    Flametap__V1__Request greeting;
    Flametap__V1__Query everything;
    struct client_options options = {
        .url = link,
        .token = settings->token,
        .authority = settings->access.authority,
        .deadline = settings->duration ? clock_now() + settings->duration : TIME_LATEST,
        .greeting = &greeting,
        .heard = heard,
        .context = &watcher};
    struct error error;
    int status = 0;

    make_census(&greeting, &everything);
    if (!client_run(&options, &error))
        status = command_refuse(&error);
    else if (watcher.error.code)
        status = command_fail(&watcher.error);
    glossary_free(&watcher.glossary);
    buffer_free(&watcher.screen);
    return status;
}

/* All that was shown has been flushed. */
static void quit(int number)
{
    (void)number;
    _exit(0);
}

int watch_main(struct settings *settings)
{
    char token[ACCESS_MAX_TOKEN + 1];
    struct error error;

    if (settings->top && settings->transactions) {
        error_set(&error, ERROR_INVALID, "give --top or --transactions, not both");
        return command_misused(&error);
    }
    if (!settings->operand)
        settings->operand = "http://" DEFAULT_LISTEN "/";
    (void)signal(SIGINT, quit);
    (void)signal(SIGTERM, quit);
    server_log_library();
    if (!secret_read_token(token, ROLE_OWNER, settings, false, &error))
        return command_misused(&error);

    struct settings with_token = *settings;
    with_token.token = token;
    return watch_run(&with_token, settings->operand);
}
