/* A saved file as sessions of a hub. Its format is found by its content. */
#ifndef BRIDGE_INPUT_INPUT_H
#define BRIDGE_INPUT_INPUT_H

#include "bridge/input/inflow.h"
#include "bridge/settings/settings.h"
#include "session/hub.h"

/* Later than any time in a trace. */
#define INPUT_AFTERWARDS (TIME_LATEST - 1)

/* For a hub that is to keep all of the file. */
#define INPUT_KEEP_ALL ((struct hub_limits){INT64_MAX, SIZE_MAX})

struct input {
    const char *name;           /* for messages */
    char title[QUERY_MAX_TEXT]; /* clean, and with no folder */
    int fd;
    enum kind kind; /* that is asked for */
    bool only_sums; /* neither history nor transactions will be asked for; false unless it is set */

    /* Known once it has been read. */
    int64_t end; /* of its last session, on the hub's clock */
    int64_t period;

    const struct settings *settings;
    struct inflow *inflow;
    struct buffer maps; /* struct inflow * */
};

/* Opens the operand, which may be "-" for standard input, and the maps. It borrows `settings`. */
bool input_open(struct input *input, const struct settings *settings, struct error *error);

/* Adds its sessions to the hub, and ends them. The hub is stepped on the way, so one that keeps
 * nothing can read a trace of any length. It warns of a trace that is cut short or empty.
 * `begun` may be NULL. It is told the kind that the file's sampler recorded, before any of the
 * sessions' history can age. */
bool input_read(struct input *input, struct hub *hub, void (*begun)(void *context, enum kind kind),
                void *context, struct error *error);

void input_close(struct input *input);

#endif
