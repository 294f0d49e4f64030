/* The door: the thread that accepts SDKs and reads them. No query and no encoder can delay it. */
#ifndef BRIDGE_SERVER_SDK_DOOR_H
#define BRIDGE_SERVER_SDK_DOOR_H

#include "bridge/server/sdk_guest.h"

struct sdk_door;

/* It starts the house's desk. `listener` stays the caller's, and must outlive the door. */
struct sdk_door *sdk_door_open(int listener, struct sdk_house house, int64_t period,
                               struct error *error);

/* Takes what has been sent so far, and disconnects everybody. Takes NULL too. */
void sdk_door_close(struct sdk_door *door);

/* How many are connected. Any thread may ask. */
size_t sdk_door_count(const struct sdk_door *door);

void sdk_door_set_period(struct sdk_door *door, int64_t period);

#endif
