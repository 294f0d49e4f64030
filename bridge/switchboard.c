/* One thread's commands to the owner of history, and the routing of their answers. */
#include "bridge/switchboard.h"

#include "core/coarsen.h"

static void submit(void *engine, struct command *command)
{
    engine_submit(engine, command);
}

static bool is_behind(void *engine)
{
    return engine_is_behind(engine);
}

bool switchboard_open(struct switchboard *board, struct engine *engine, struct error *error)
{
    *board = (struct switchboard){.backend = {submit, is_behind, engine}};
    board->answers = engine_open_line(engine, &board->last_ticket, error);
    return board->answers != NULL;
}

void switchboard_close(struct switchboard *board)
{
    size_t position = 0;

    for (struct table_slot *slot; (slot = table_next(&board->calls, &position));)
        board->backend.submit(board->backend.context,
                              &(struct command){.type = COMMAND_CANCEL, .ticket = slot->key});
    table_free(&board->calls);
}

bool switchboard_call(struct switchboard *board, struct call *call, struct command *command,
                      struct error *error)
{
    if (board->backend.is_behind(board->backend.context))
        return error_set(error, ERROR_LIMIT, "the bridge is behind with its work; ask again soon");
    command->ticket = ++board->last_ticket;
    if (!table_put_pointer(&board->calls, command->ticket, call))
        return error_no_memory(error);
    board->backend.submit(board->backend.context, command);
    call->ticket = command->ticket;
    return true;
}

void switchboard_amend(struct switchboard *board, const struct call *call, struct command *command)
{
    command->ticket = call->ticket;
    board->backend.submit(board->backend.context, command);
}

void switchboard_cancel(struct switchboard *board, struct call *call)
{
    if (!call->ticket)
        return;
    switchboard_amend(board, call, &(struct command){.type = COMMAND_CANCEL});
    table_remove(&board->calls, call->ticket);
    call->ticket = 0;
}

void switchboard_route(struct switchboard *board)
{
    for (struct letter *letter = mailbox_take(board->answers), *next; letter; letter = next) {
        struct answer *answer = (struct answer *)letter;
        struct call *call = table_get_pointer(&board->calls, answer->ticket);

        next = letter->next;
        if (call && answer->last) {
            table_remove(&board->calls, call->ticket);
            call->ticket = 0;
        }
        if (call && answer->profile)
            coarsen(answer->profile);
        if (call)
            call->answered(call, answer);
        else
            answer_destroy(answer);
    }
}
