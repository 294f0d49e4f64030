/* Tokens, and the files that hold secrets. No error quotes what a file holds. */
#ifndef BRIDGE_SETTINGS_SECRETS_H
#define BRIDGE_SETTINGS_SECRETS_H

#include "bridge/server/access.h"
#include "bridge/settings/settings.h"

/* Fills `text`, which must be empty, with a small file as UTF-8 without a byte-order mark. `option`
 * is for the error. A pipe can be read only once, so it is refused if `again`. */
bool secret_read_file(struct buffer *text, const char *option, const char *path, bool again,
                      struct error *error);

/* Overwrites the text, and frees it. */
void secret_free(struct buffer *text);

/* The role's token from its file, or else from its variable; "" if it has neither. */
bool secret_read_token(char token[ACCESS_MAX_TOKEN + 1], enum role role,
                       const struct settings *settings, bool again, struct error *error);

/* A variable's value without the line end that one from a file often has. NULL if `name` is, or if
 * it is not set. */
const char *secret_copy_variable(const char *name, struct arena *arena);

/* 32 random hexadecimal digits, and a terminator. */
#define SECRET_SIZE 33
bool secret_make(char text[SECRET_SIZE], struct error *error);

#endif
