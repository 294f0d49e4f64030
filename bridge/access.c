/* Who may talk to the server. */
#include "bridge/access.h"

#include <libwebsockets.h>
#include <strings.h>

#include "bridge/address.h"
#include "core/text.h"

static bool is_listed(const struct access *access, const char *host)
{
    struct address allowed;

    for (size_t i = 0; i < BUFFER_COUNT(access->allowed_hosts, const char *); i++) {
        if (address_read(&allowed, BUFFER_ITEMS(access->allowed_hosts, const char *)[i]) &&
            strcasecmp(allowed.host, host) == 0)
            return true;
    }
    return false;
}

static bool allows_host(const struct access *access, const char *header)
{
    struct address address;

    return header && address_read(&address, header) &&
           (address_is_loopback(&address) || is_listed(access, address.host) ||
            strcasecmp(address.host, access->own_host) == 0);
}

/* A proxy may rewrite Host, so a page from a name in --allow-host is ours too. */
static bool allows_origin(const struct access *access, const char *origin, const char *host)
{
    struct address address;

    if (!origin || !*origin)
        return origin != NULL;

    const char *site = text_after(origin, "http://");
    if (!site)
        site = text_after(origin, "https://");
    return site && address_read(&address, site) &&
           (strcasecmp(site, host) == 0 || is_listed(access, address.host));
}

/* Takes the same time wherever the first wrong byte is. */
static bool is_token(const char *token, const char *offered)
{
    size_t length = strlen(token);
    size_t offered_length = strlen(offered);
    volatile unsigned difference = length != offered_length;

    for (size_t i = 0; i < offered_length; i++)
        difference |= (unsigned char)(offered[i] ^ token[i % length]);
    return difference == 0;
}

static bool is_password(const char *token, const char *encoded)
{
    char decoded[ACCESS_MAX_HEADER];
    int length = lws_b64_decode_string(encoded + strspn(encoded, " "), decoded, sizeof decoded);
    const char *colon =
        length > 0 && strlen(decoded) == (size_t)length ? strchr(decoded, ':') : NULL;

    return colon && is_token(token, colon + 1);
}

bool access_is_ticket(const char *ticket, const char *subprotocol)
{
    const char *offered = text_after(subprotocol, "ticket.");

    return offered && is_token(ticket, offered);
}

struct refusal access_check(const struct access *access, const struct credentials *credentials,
                            enum token_use use)
{
    static const struct refusal wrong = {
        401, "the token is wrong; use FLAMETAP_TOKEN, or the one in the link that serve printed"};
    const char *authorization = credentials->authorization;

    if (!allows_host(access, credentials->host))
        return (struct refusal){403, "that Host is not ours; use localhost, or add --allow-host"};
    if (!allows_origin(access, credentials->origin, credentials->host))
        return (struct refusal){403, "pages from that Origin are not let in; see --allow-host"};
    if (use == TOKEN_NONE)
        return (struct refusal){0};
    if (use == TOKEN_PASSWORD && authorization && strncasecmp(authorization, "Basic ", 6) == 0)
        return is_password(access->token, authorization + 6) ? (struct refusal){0} : wrong;
    if (use == TOKEN_PASSWORD && (!authorization || !*authorization))
        return (struct refusal){401, "a token is needed; send the header 'Authorization: Bearer "
                                     "TOKEN', or use http://:TOKEN@HOST"};
    if (!authorization || strncasecmp(authorization, "Bearer ", 7) != 0)
        return (struct refusal){401,
                                "a token is needed; send the header 'Authorization: Bearer TOKEN'"};
    if (!is_token(access->token, authorization + 7 + strspn(authorization + 7, " ")))
        return wrong;
    return (struct refusal){0};
}
