/* A guest: the receiving half of one SDK's connection. It cuts the stream into messages, and passes
 * marks to the engine and requests to the desk. docs/socket.md has the protocol. */
#ifndef BRIDGE_SERVER_SDK_GUEST_H
#define BRIDGE_SERVER_SDK_GUEST_H

#include <sys/queue.h>
#include <sys/socket.h>

#include "bridge/server/sdk_desk.h"
#include "session/roster.h"

/* What all guests share. It and all that it points to must outlive them. */
struct sdk_house {
    struct engine *engine;
    struct roster *roster;
    struct sdk_desk *desk;
    const struct buffer *labels; /* struct tag: the bridge's own, which win over an SDK's */
    size_t tag_values;
    const struct limits *limits;
    pid_t ancestor; /* if not 0, only it and its descendants are served */
    bool own_user;  /* only our own user and our descendants are served */
};

enum guest_state {
    GUEST_NEW,      /* its hello has yet to come */
    GUEST_KNOCKING, /* feed it nothing until it has been admitted */
    GUEST_INSIDE,
    GUEST_LEAVING, /* destroy it */
};

struct sdk_guest {
    const struct sdk_house *house;
    uint64_t id;
    int fd;
    struct ucred peer;
    enum guest_state state;
    struct sdk_caller *caller;
    enum wire_encoding encoding;
    struct buffer unread;
    struct request *hello; /* while it knocks */
    struct error refusal;
};

/* Takes over `fd`, also on failure. */
bool sdk_guest_init(struct sdk_guest *guest, const struct sdk_house *house, uint64_t id, int fd);
void sdk_guest_free(struct sdk_guest *guest);

void sdk_guest_feed(struct sdk_guest *guest, const uint8_t *bytes, size_t size);

/* Makes its process a target, or decides to refuse it. That may take seconds, so another thread can
 * do it, while nothing else touches the guest. */
void sdk_guest_vet(struct sdk_guest *guest);

/* After vetting: answers its hello, and goes on with what it has sent since. */
void sdk_guest_admit(struct sdk_guest *guest);

/* Tells it why, and leaves it GUEST_LEAVING. */
void sdk_guest_refuse(struct sdk_guest *guest, const struct error *error);

#endif
