/* The parameters of a COMMAND_DEMAND. One parser serves URLs and wire messages. */
#ifndef CORE_DEMAND_H
#define CORE_DEMAND_H

#include "core/command.h"

/* Makes a zeroed command a demand of the usual duration. */
void demand_begin(struct command *command);

/* Applies `kind`, `duration`, `pid` or `tag`. The error names the parameter. */
bool demand_set(struct command *command, const char *parameter, const char *value,
                struct error *error);

/* After the last parameter. */
bool demand_check(const struct command *command, struct error *error);

#endif
