/* Reads what --sink says, by the table of kinds. */
#ifndef BRIDGE_SINKS_SINK_SPEC_H
#define BRIDGE_SINKS_SINK_SPEC_H

#include "bridge/sinks/sink_kind.h"

/* Takes KIND=URL?PARAMETERS, and reads the environment. `history` is how far back the bridge can
 * be asked. The error quotes no URL and no credential. Free the spec after a failure too. */
bool sink_spec_read(struct sink_spec *spec, const char *text, int64_t history, struct error *error);

void sink_spec_free(struct sink_spec *spec);

/* Applies its filters to a zeroed query. */
bool sink_spec_query(const struct sink_spec *spec, struct query *query, struct error *error);

#endif
