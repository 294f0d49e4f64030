/* The desk: the thread that answers the requests of SDKs.
 *
 * Encoding a profile takes time, so it is not the thread that reads their marks. */
#ifndef BRIDGE_SERVER_SDK_DESK_H
#define BRIDGE_SERVER_SDK_DESK_H

#include "core/limit.h"
#include "proto/request.h"
#include "session/engine.h"

struct sdk_desk;

/* The sending half of one connection. */
struct sdk_caller;

/* `period` is for formats that count samples. `limits` must outlive it. */
struct sdk_desk *sdk_desk_start(struct engine *engine, int64_t period, const struct limits *limits,
                                struct error *error);

/* Every caller must have been dismissed. */
void sdk_desk_stop(struct sdk_desk *desk);

/* The rest may be called by any one thread. */

bool sdk_desk_is_behind(const struct sdk_desk *desk);

/* How many callers were dismissed, and still have their descriptors. */
size_t sdk_desk_count_leaving(const struct sdk_desk *desk);

/* The desk may shut `fd` down, and closes it when the caller is dismissed. NULL when out of memory.
 */
struct sdk_caller *sdk_desk_admit(int fd);

/* Takes over the request. With an `error`, that is its answer. The first one's encoding is that of
 * all replies. */
void sdk_desk_ask(struct sdk_desk *desk, struct sdk_caller *caller, enum wire_encoding encoding,
                  struct request *request, const struct error *error);

/* Sends what can be sent at once, and frees the caller. */
void sdk_desk_dismiss(struct sdk_desk *desk, struct sdk_caller *caller);

/* It holds for those who connect from now on. */
void sdk_desk_set_period(struct sdk_desk *desk, int64_t period);

#endif
