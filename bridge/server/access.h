/* Who may talk to the server: the checks of Host, Origin and the token. */
#ifndef BRIDGE_SERVER_ACCESS_H
#define BRIDGE_SERVER_ACCESS_H

#include "core/buffer.h"

#define ACCESS_MAX_TOKEN 1024
#define ACCESS_MAX_HEADER (2 * ACCESS_MAX_TOKEN) /* Authorization, which may hold it in base64 */

/* Whose token a request came with. */
enum role {
    ROLE_NONE,
    ROLE_VIEWER, /* may read, and may change nothing in a target or in history */
    ROLE_OWNER,
    ROLE_COUNT,
};

struct access {
    const char *token;
    const char *own_host;               /* as given to --listen */
    const struct buffer *allowed_hosts; /* const char * */
    const char *viewer_token;           /* NULL or "" if there is none */
};

/* A request's headers: "" if absent, and NULL if too long to read. */
struct credentials {
    const char *host;
    const char *origin;
    const char *authorization;
};

struct refusal {
    unsigned status; /* HTTP's; 0 if it is let in */
    const char *reason;
    enum role role; /* if it is let in */
};

struct refusal access_refuse(unsigned status, const char *reason);

enum token_use {
    TOKEN_NONE,
    TOKEN_BEARER,
    /* Or as the password of Basic, for a client that can only be given a URL. We never ask for
     * Basic, so no browser learns to send it unbidden. */
    TOKEN_PASSWORD,
};

/* Host stops a page that has pointed its own name at us. Origin stops a page on another site. */
struct refusal access_check(const struct access *access, const struct credentials *credentials,
                            enum token_use use);

/* Whether a subprotocol that a client offers is "ticket." and the ticket. */
bool access_is_ticket(const char *ticket, const char *subprotocol);

/* What a client with ROLE_VIEWER is told when it asks for a change. */
#define ACCESS_READ_ONLY "this token can only read; use the bridge's own to change anything"

#endif
