/* The front of a command that serves: its addresses, its secrets and its link. */
#ifndef BRIDGE_SERVER_FRONT_H
#define BRIDGE_SERVER_FRONT_H

#include "bridge/server/address.h"
#include "bridge/server/server.h"
#include "bridge/settings/secrets.h"
#include "bridge/settings/settings.h"

/* All that can be read again. Tokens are by role, and "" where none is given. */
struct keyring {
    char tokens[ROLE_COUNT][ACCESS_MAX_TOKEN + 1];
    char tickets[ROLE_COUNT][SECRET_SIZE];
    struct tls_identity identity;
};

/* Zero it, and call these in order. Close it in the end, after a failure too; twice does no harm.
 */
struct front {
    const struct settings *settings;
    struct address address;
    struct address health; /* its port is -1 if there is none */
    struct keyring keys;
    struct keyring next_keys;
    bool made_token;
    char link[sizeof(struct address_text) + 64]; /* with the token, if we made it */
    struct server server;
};

/* On failure nothing is left to close. */
bool front_read_settings(struct front *front, const struct settings *settings, struct error *error);

/* The part of that which reads no file. */
bool front_read_addresses(struct front *front, const struct settings *settings,
                          struct error *error);

/* Foresees whether it would be refused for lack of TLS. A token may come from the environment only
 * later, so none is asked for. */
bool front_check_exposure(const struct front *front, struct error *error);

/* Listens. All that a server needs but its secrets and limits must have been set. */
bool front_open(struct front *front, struct error *error);

/* Prints where it listens, and the link. */
bool front_announce(struct front *front, struct error *error);

/* Reads the tokens and the certificate again, from the files that `fresh` names. Nothing changes
 * until the second call, which disconnects those whose token has gone. */
bool front_prepare_keys(struct front *front, const struct settings *fresh, struct error *error);
void front_change_keys(struct front *front);

void front_close(struct front *front);

#endif
