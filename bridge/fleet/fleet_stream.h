/* What the bridges of a fleet and its readers agree on. docs/fleet.md describes the stream. */
#ifndef BRIDGE_FLEET_FLEET_STREAM_H
#define BRIDGE_FLEET_FLEET_STREAM_H

#include "core/limit.h"
#include "core/util.h"

#define FLEET_STREAM "flametap" /* unless stream= names another */
#define FLEET_FIELD "batch"

/* The most that a batch may take in an entry. */
#define FLEET_MAX_BATCH ((size_t)LIMIT_BATCH)

#endif
