/* Tokens, and the files that hold secrets. */
#include "bridge/settings/secrets.h"

#include <errno.h>
#include <stdlib.h>

#include "bridge/input/inflow.h"
#include "core/random.h"
#include "core/text.h"
#include "core/util.h"

#define MAX_FILE MIB
#define WHITE_SPACE " \t\r\n"

bool secret_read_file(struct buffer *text, const char *option, const char *path, bool again,
                      struct error *error)
{
    if (again && inflow_is_irregular(path))
        return error_set(error, ERROR_INVALID, "%s: %s is no plain file, and cannot be read again",
                         option, path);
    if (!inflow_read_file(path, MAX_FILE, text, error))
        return error_set(error, ERROR_INVALID, "%s: %s", option, error->text);
    if (text_after(buffer_borrow_text(text), TEXT_BYTE_ORDER_MARK))
        buffer_consume(text, strlen(TEXT_BYTE_ORDER_MARK));
    return !text->failed || error_no_memory(error);
}

void secret_free(struct buffer *text)
{
    if (text->data)
        explicit_bzero(text->data, text->size);
    buffer_free(text);
}

static bool copy_token(char *token, const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] <= ' ' || text[i] > '~')
            return false;
    }
    if (size > ACCESS_MAX_TOKEN)
        return false;
    *(char *)mempcpy(token, text, size) = '\0';
    return true;
}

static bool read_token_file(char *token, const char *option, const char *path, bool again,
                            struct error *error)
{
    struct buffer file = {0};
    bool valid = secret_read_file(&file, option, path, again, error);
    const char *text = buffer_borrow_text(&file);
    size_t start = strspn(text, WHITE_SPACE);
    size_t end = valid ? file.size : start;

    while (end > start && text[end - 1] && strchr(WHITE_SPACE, text[end - 1]))
        end--;
    if (valid && end == start)
        valid = error_set(error, ERROR_INVALID, "%s: %s holds no token", option, path);
    if (valid && !copy_token(token, text + start, end - start))
        valid = error_set(error, ERROR_INVALID,
                          "%s: %s must hold just the token: one line of at most %d visible ASCII "
                          "characters, with no space",
                          option, path, ACCESS_MAX_TOKEN);
    secret_free(&file);
    return valid;
}

bool secret_read_token(char token[ACCESS_MAX_TOKEN + 1], enum role role,
                       const struct settings *settings, bool again, struct error *error)
{
    bool owner = role == ROLE_OWNER;
    const char *path = owner ? settings->access.token_file : settings->access.viewer_token_file;
    const char *variable = owner ? "FLAMETAP_TOKEN" : "FLAMETAP_VIEWER_TOKEN";
    const char *given = owner ? settings->token : getenv(variable);

    token[0] = '\0';
    if (path)
        return read_token_file(token, owner ? "--token-file" : "--viewer-token-file", path, again,
                               error);
    return !given || copy_token(token, given, strlen(given)) ||
           error_set(error, ERROR_INVALID,
                     "%s must be at most %d visible ASCII characters, with no space or line end",
                     variable, ACCESS_MAX_TOKEN);
}

const char *secret_copy_variable(const char *name, struct arena *arena)
{
    const char *value = name ? getenv(name) : NULL;
    char *copy = value ? arena_copy(arena, value, strlen(value) + 1) : NULL;

    for (size_t length = copy ? strlen(copy) : 0; length && strchr("\r\n", copy[length - 1]);)
        copy[--length] = '\0';
    return copy && *copy ? copy : NULL;
}

bool secret_make(char text[SECRET_SIZE], struct error *error)
{
    uint8_t secret[SECRET_SIZE / 2];

    if (!random_fill(secret, sizeof secret))
        return error_set(error, ERROR_FAILED, "cannot make a token: %s", strerror(errno));
    text_to_hex(text, secret, sizeof secret);
    return true;
}
