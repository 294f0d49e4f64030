/* HOST:PORT as people and headers write it, and listening there. */
#ifndef BRIDGE_SERVER_ADDRESS_H
#define BRIDGE_SERVER_ADDRESS_H

#include "core/error.h"

struct address {
    char host[256]; /* an IPv6 address has no brackets here */
    int port;       /* -1 if none was given */
};

/* Takes HOST, HOST:PORT, [IPV6] and [IPV6]:PORT. The host may be empty. */
bool address_read(struct address *address, const char *text);

struct address_text {
    char text[272];
};

struct address_text address_write(const struct address *address);

/* By how its host is written: nothing is looked up. */
bool address_is_loopback(const struct address *address);

/* A listening socket that does not block, or -1. Sets the port that it got.
 * `option` is for errors. Unless `lack` is NULL, an address beyond loopback is refused for it. */
int address_listen(struct address *address, const char *option, const char *lack,
                   struct error *error);

/* False only if address_listen() would refuse it for that lack. */
bool address_check_loopback(const struct address *address, const char *lack, struct error *error);

#endif
