/* flametap view: the server over a saved file.
 *
 * No target can be held up here, so the hub needs no thread: it answers as it is asked. Its clock
 * stands at the end of the file. */
#include "bridge/commands/commands.h"

#include <signal.h>

#include "bridge/input/input.h"
#include "bridge/server/front.h"
#include "core/util.h"

#define TURN (100 * MILLISECOND)
#define MAX_UNREAD_ANSWERS (256 * MIB)

struct viewing {
    struct input input;
    struct hub *hub;
    struct mailbox answers;
    struct front front;
};

static void deliver(void *answers, struct answer *answer)
{
    answer->letter.bytes = answer_bytes(answer);
    mailbox_post(answers, &answer->letter);
}

static void submit(void *context, struct command *command)
{
    struct viewing *viewing = context;

    hub_submit(viewing->hub, command, viewing->input.end);
    command->query = (struct query){0};
    while (hub_step(viewing->hub, viewing->input.end))
        continue;
}

static bool is_behind(void *context)
{
    return mailbox_backlog(&((struct viewing *)context)->answers) > MAX_UNREAD_ANSWERS;
}

static bool serve(struct viewing *viewing, struct error *error)
{
    struct server *server = &viewing->front.server;
    sigset_t endings;

    (void)sigemptyset(&endings);
    (void)sigaddset(&endings, SIGINT);
    (void)sigaddset(&endings, SIGTERM);
    (void)sigaddset(&endings, SIGHUP);
    (void)sigprocmask(SIG_BLOCK, &endings, NULL);

    *server = (struct server){.board = {{submit, is_behind, viewing}, &viewing->answers},
                              .period = viewing->input.period,
                              .file = viewing->input.title};
    if (!front_open(&viewing->front, error) || !front_announce(&viewing->front, error))
        return false;
    while (sigtimedwait(&endings, NULL, &(struct timespec){0}) < 0)
        server_run(server, TURN);
    server_wind_down(server, clock_now() + SECOND);
    return true;
}

static int view(struct viewing *viewing, const struct settings *settings)
{
    struct error error = {0};

    viewing->hub = hub_create(INPUT_KEEP_ALL, (struct outlet){deliver, NULL, &viewing->answers});
    if (!(viewing->hub || error_no_memory(&error)) ||
        !input_open(&viewing->input, settings, &error))
        return command_fail(&error);

    bool read = input_read(&viewing->input, viewing->hub, NULL, NULL, &error);
    input_close(&viewing->input);
    if (!read)
        return command_fail(&error);
    return serve(viewing, &error) ? 0 : command_refuse(&error);
}

int view_main(struct settings *settings)
{
    struct viewing viewing = {0};
    struct error error;

    if (!settings->operand) {
        error_set(&error, ERROR_INVALID, "give the file to view, or - for standard input");
        return command_misused(&error);
    }
    if (!settings->listen)
        settings->listen = "127.0.0.1:0";
    if (!front_read_settings(&viewing.front, settings, &error))
        return command_misused(&error);
    if (!mailbox_open(&viewing.answers, &error)) {
        front_close(&viewing.front);
        return command_fail(&error);
    }

    int status = view(&viewing, settings);
    front_close(&viewing.front);
    for (struct letter *letter = mailbox_take(&viewing.answers), *next; letter; letter = next) {
        next = letter->next;
        answer_destroy((struct answer *)letter);
    }
    hub_destroy(viewing.hub);
    mailbox_close(&viewing.answers);
    return status;
}
