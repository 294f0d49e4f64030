/* flametap helper, in the build that has a server for its --listen. */
#include "bridge/commands/commands.h"
#include "bridge/helper.h"
#include "bridge/server/front.h"

static bool open_port(void *context, struct engine *engine, struct error *error)
{
    struct front *front = context;

    front->server =
        (struct server){.engine = engine, .period = settings_period(front->settings), .file = ""};
    return switchboard_open(&front->server.board, engine, error) && front_open(front, error);
}

static void serve_port(void *context, size_t sdk_clients, int64_t duration)
{
    struct front *front = context;

    front->server.sdk_clients = sdk_clients;
    server_run(&front->server, duration);
}

static void close_port(void *front)
{
    front_close(front);
}

int helper_main(struct settings *settings)
{
    struct front front = {0};
    struct error error;

    if (!settings->listen)
        return helper_run(settings, NULL);
    if (!front_read_settings(&front, settings, &error))
        return command_misused(&error);

    int status =
        helper_run(settings, &(struct helper_port){open_port, serve_port, close_port, &front});
    front_close(&front);
    return status;
}
