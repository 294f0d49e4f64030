/* A backend's URL, taken apart. */
#include "bridge/sinks/url.h"

#include <ctype.h>

#include "core/event.h"
#include "core/text.h"

/* Ends `text` at the first `mark`, and returns what followed that, or "". */
static const char *cut_at(char *text, char mark)
{
    char *at = strchr(text, mark);

    if (at)
        *at++ = '\0';
    return at ? at : "";
}

static bool is_plain(const char *text)
{
    while (isgraph((unsigned char)*text))
        text++;
    return !*text;
}

bool url_read(struct url *url, const char *text, struct arena *arena, struct error *error)
{
    char *scheme = arena_copy(arena, text, strlen(text) + 1);

    if (!scheme)
        return error_no_memory(error);
    *url = (struct url){.scheme = scheme, .user = "", .parameters = cut_at(scheme, '?')};

    char *site = scheme;
    for (; isalnum((unsigned char)*site) || *site == '+'; site++)
        *site = (char)tolower((unsigned char)*site);
    if (site == scheme || !text_after(site, "://"))
        return error_set(error, ERROR_INVALID, "its URL must begin with a scheme, as in https://");
    *site = '\0';
    site += strlen("://");

    /* A password may hold a slash, so the last @ counts wherever it is. */
    char *at = strrchr(site, '@');
    if (at) {
        *at = '\0';
        url->user = site;
        site = at + 1;
    }
    if (strchr(url->user, ':'))
        return error_set(error, ERROR_INVALID,
                         "its URL holds a password, which every user could read in a command "
                         "line; give that in the environment");
    if (!is_plain(site) || !is_plain(url->user) || strchr(site, '#') || strchr(url->user, '/'))
        return error_set(error, ERROR_INVALID,
                         "its URL holds a space, a #, an @ or a character beyond ASCII; write "
                         "those as %%XX, and put parameters after a ?");

    char *path = site + strcspn(site, "/");
    for (size_t length = strlen(path); length && path[length - 1] == '/'; length--)
        path[length - 1] = '\0';
    url->path = arena_text(arena, path);
    *path = '\0';
    if (!address_read(&url->address, site) || url->address.port == 0 || !url->address.host[0])
        return error_set(error, ERROR_INVALID,
                         "its URL needs a host, and a port from 1 to 65535 or none");
    return !arena->failed || error_no_memory(error);
}

bool url_decode(char *text)
{
    char *out = text;

    for (; *text; text++) {
        uint8_t byte = (uint8_t)*text;

        if (byte == '%') {
            if (!text[1] || !text_from_hex(&byte, 1, (char[]){text[1], text[2], '\0'}))
                return false;
            text += 2;
        }
        if (iscntrl(byte))
            return false;
        *out++ = (char)byte;
    }
    *out = '\0';
    return true;
}

bool url_read_parameters(struct buffer *tags, const char *text, struct arena *arena,
                         struct error *error)
{
    char *rest = arena_copy(arena, text, strlen(text) + 1);

    while (rest) {
        char *value = strsep(&rest, "&");
        const char *name = strsep(&value, "=");
        struct tag tag = {name, value ? value : ""};

        for (char *plus = value; plus && (plus = strchr(plus, '+'));)
            *plus = ' ';
        if (value && !url_decode(value))
            return error_set(error, ERROR_INVALID,
                             "%.64s: it holds a control character, or a %% that is not %%25", name);
        if (*name || value)
            BUFFER_PUSH(tags, tag);
    }
    return (!arena->failed && !tags->failed) || error_no_memory(error);
}

void url_write_site(struct buffer *out, const struct url *url)
{
    struct address_text site = address_write(&url->address);

    if (url->address.port < 0)
        *strrchr(site.text, ':') = '\0';
    buffer_printf(out, "%s://%s", url->scheme, site.text);
}
