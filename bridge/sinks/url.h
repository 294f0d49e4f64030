/* A backend's URL, taken apart. */
#ifndef BRIDGE_SINKS_URL_H
#define BRIDGE_SINKS_URL_H

#include "bridge/server/address.h"
#include "core/arena.h"
#include "core/buffer.h"

/* SCHEME://USER@HOST:PORT/PATH?PARAMETERS. Text that is absent is "". */
struct url {
    const char *scheme; /* in lower case */
    const char *user;
    struct address address;
    const char *path;       /* as it was written, without a slash at its end */
    const char *parameters; /* as they were written */
};

/* The text is copied to `arena`. A URL with a password is refused, because a command line is
 * public. The error never quotes the URL. */
bool url_read(struct url *url, const char *text, struct arena *arena, struct error *error);

/* Undoes %XX in place. False if one is malformed, or stands for a control character. */
bool url_decode(char *text);

/* Appends a struct tag for each NAME=VALUE between the &s of `text`. The values are decoded, and
 * "" where there is none. */
bool url_read_parameters(struct buffer *tags, const char *text, struct arena *arena,
                         struct error *error);

/* Appends SCHEME://HOST:PORT, with the port only if it was given. */
void url_write_site(struct buffer *out, const struct url *url);

#endif
