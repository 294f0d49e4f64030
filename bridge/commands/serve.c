/* flametap serve: the bridge. */
#include "bridge/commands/commands.h"

#include "bridge/fleet/fleet_reader.h"
#include "bridge/server/front.h"
#include "bridge/settings/logging.h"
#include "bridge/settings/memory.h"
#include "bridge/settings/reload.h"
#include "bridge/sinks/sinks.h"
#include "bridge/targets.h"
#include "core/log.h"
#include "core/units.h"

#define TURN (200 * MILLISECOND)
#define FLEET_TURN (10 * MILLISECOND)
#define FAREWELL_TIME (3 * SECOND)

struct bridge {
    struct settings *settings;
    struct targets *targets;
    struct front front;
    struct sinks sinks;
    struct fleet_readers *fleet;
    struct reload reload;
};

/* Serves until there is reason to stop, and returns the state at that moment. */
static struct targets_state run(struct bridge *bridge)
{
    const struct settings *settings = bridge->settings;
    int64_t deadline = settings->duration ? clock_now() + settings->duration : TIME_LATEST;

    for (bool orphaned = false;;) {
        struct targets_state state = targets_poll(bridge->targets);

        /* A launched command has been passed the first signal, and is watched as it winds down. */
        if (state.command.ended || state.interrupts > (state.command.pid ? 1 : 0) ||
            clock_now() >= deadline)
            return state;
        reload_follow(&bridge->reload, state.hangups);
        sinks_tend(&bridge->sinks);
        if (!settings->config && !settings->match && !settings->socket && !settings->fleets.size &&
            !state.command.pid && !state.running && !orphaned) {
            orphaned = true;
            deadline = clock_now() + settings->history;
            log_line("no target is left; their history is served for another %s",
                     units_write_duration(settings->history).text);
        }
        bridge->front.server.stopping = state.interrupts > 0;
        bridge->front.server.sdk_clients = state.clients;
        server_run(&bridge->front.server, TURN);
    }
}

/* No query is taken before the fleet's past has been read, as its answer would lack hosts. */
static bool read_fleet(struct bridge *bridge, struct error *error)
{
    if (!fleet_readers_start(bridge->fleet, targets_engine(bridge->targets), error))
        return false;
    while (!fleet_readers_are_ready(bridge->fleet, error) &&
           !targets_poll(bridge->targets).interrupts)
        targets_wait(bridge->targets, &(struct child){0}, clock_now() + FLEET_TURN);
    return !error->code;
}

static int serve(struct bridge *bridge, void (*listening)(void *context, const char *link),
                 void *context)
{
    const struct settings *settings = bridge->settings;
    struct error error;
    struct front *front = &bridge->front;
    const char *secrets[LIMIT_SINKS + 1];

    front->server = (struct server){.engine = targets_engine(bridge->targets),
                                    .period = settings_period(settings),
                                    .file = "",
                                    .socket = settings->socket,
                                    .sinks = &bridge->sinks};
    if (!switchboard_open(&front->server.board, targets_engine(bridge->targets), &error) ||
        !front_open(front, &error) || !targets_attach(bridge->targets, &error))
        return command_refuse(&error);
    if (!read_fleet(bridge, &error) || !front_announce(front, &error))
        return command_fail(&error);
    if (listening)
        listening(context, front->link);
    sinks_list_secrets(&bridge->sinks, secrets);
    if (!targets_launch(bridge->targets, secrets, false, &error) ||
        !sinks_start(&bridge->sinks, targets_engine(bridge->targets), &error))
        return command_fail(&error);

    struct targets_state state = run(bridge);
    /* Ending the sessions ends every consumer with what it has, which the clients then get. */
    targets_detach(bridge->targets);
    fleet_readers_stop(bridge->fleet);
    sinks_stop(&bridge->sinks);
    server_wind_down(&bridge->front.server, clock_now() + FAREWELL_TIME);
    if (state.interrupts < 2)
        targets_finish_command(bridge->targets);
    if (state.tapped || state.interrupts)
        return state.command.status;
    targets_explain_none(bridge->targets, &error);
    return command_fail(&error);
}

int serve_run(struct settings *settings, void (*listening)(void *context, const char *link),
              void *context)
{
    struct bridge bridge = {.settings = settings};
    struct error error;

    if (!memory_check(settings, &error) || !front_read_settings(&bridge.front, settings, &error)) {
        (void)config_locate(settings, &error);
        return command_refuse(&error);
    }
    bridge.fleet = fleet_readers_create(settings, &error);
    if (!bridge.fleet || !sinks_read_settings(&bridge.sinks, settings, &error)) {
        fleet_readers_destroy(bridge.fleet);
        sinks_close(&bridge.sinks);
        front_close(&bridge.front);
        return command_refuse(&error);
    }
    bridge.targets = targets_create(settings, memory_apply(settings), &error);
    bridge.reload = (struct reload){.first = settings,
                                    .targets = bridge.targets,
                                    .front = &bridge.front,
                                    .sinks = &bridge.sinks};

    int status = bridge.targets ? serve(&bridge, listening, context) : command_refuse(&error);
    front_close(&bridge.front);
    sinks_close(&bridge.sinks);
    fleet_readers_destroy(bridge.fleet);
    targets_destroy(bridge.targets);
    config_destroy(bridge.reload.last);
    return status;
}

static int approve(const struct settings *settings)
{
    struct front front = {0};
    struct error error;

    if (!front_read_settings(&front, settings, &error)) {
        (void)config_locate(settings, &error);
        return command_misused(&error);
    }
    front_close(&front);
    printf("%s is valid\n", settings->config ? settings->config : "the command line");
    return command_end_output();
}

int serve_main(struct settings *settings)
{
    const struct access_settings *access = &settings->access;
    struct error error;

    settings->reloads = access->token_file || access->viewer_token_file || access->certificate;
    if (!settings->config && !settings->check)
        return serve_run(settings, NULL, NULL);

    struct config *config = config_load(settings, &error);
    if (!config)
        return command_refuse(&error);
    logging_apply(&config->settings, PROGRAM_SERVE);
    config->settings.reloads = true;

    int status =
        settings->check ? approve(&config->settings) : serve_run(&config->settings, NULL, NULL);
    config_destroy(config);
    return status;
}
