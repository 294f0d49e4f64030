/* The man page and the shells' completions, from the tables that --help prints. */
#ifndef BRIDGE_SETTINGS_MANUAL_H
#define BRIDGE_SETTINGS_MANUAL_H

#include "bridge/commands/dispatch.h"

/* Each writes to standard output. */
typedef void manual_writer(const struct subcommand *commands, size_t count);

manual_writer manual_write_page;
manual_writer completion_write_bash;
manual_writer completion_write_zsh;
manual_writer completion_write_fish;

#endif
