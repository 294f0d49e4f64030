/* Who may talk to the server. */
#include "bridge/server/access.h"

#include <libwebsockets.h>
#include <strings.h>

#include "bridge/server/address.h"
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

/* Both are always compared, so that the time does not tell which one is near. */
static enum role find_role(const struct access *access, const char *offered)
{
    bool owner = is_token(access->token, offered);
    bool viewer =
        access->viewer_token && access->viewer_token[0] && is_token(access->viewer_token, offered);

    return owner ? ROLE_OWNER : viewer ? ROLE_VIEWER : ROLE_NONE;
}

static enum role find_role_by_password(const struct access *access, const char *encoded)
{
    char decoded[ACCESS_MAX_HEADER];
    int length = lws_b64_decode_string(encoded + strspn(encoded, " "), decoded, sizeof decoded);
    const char *colon =
        length > 0 && strlen(decoded) == (size_t)length ? strchr(decoded, ':') : NULL;

    return colon ? find_role(access, colon + 1) : ROLE_NONE;
}

bool access_is_ticket(const char *ticket, const char *subprotocol)
{
    const char *offered = text_after(subprotocol, "ticket.");

    return offered && is_token(ticket, offered);
}

struct refusal access_refuse(unsigned status, const char *reason)
{
    return (struct refusal){.status = status, .reason = reason};
}

static struct refusal admit(enum role role)
{
    if (role == ROLE_NONE)
        return access_refuse(
            401,
            "the token is wrong; use FLAMETAP_TOKEN, or the one in the link that serve printed");
    return (struct refusal){.role = role};
}

struct refusal access_check(const struct access *access, const struct credentials *credentials,
                            enum token_use use)
{
    const char *authorization = credentials->authorization;

    if (!allows_host(access, credentials->host))
        return access_refuse(403, "that Host is not ours; use localhost, or add --allow-host");
    if (!allows_origin(access, credentials->origin, credentials->host))
        return access_refuse(403, "pages from that Origin are not let in; see --allow-host");
    if (use == TOKEN_NONE)
        return (struct refusal){0};
    if (use == TOKEN_PASSWORD && authorization && strncasecmp(authorization, "Basic ", 6) == 0)
        return admit(find_role_by_password(access, authorization + 6));
    if (use == TOKEN_PASSWORD && (!authorization || !*authorization))
        return access_refuse(401, "a token is needed; send the header 'Authorization: Bearer "
                                  "TOKEN', or use http://:TOKEN@HOST");
    if (!authorization || strncasecmp(authorization, "Bearer ", 7) != 0)
        return access_refuse(401,
                             "a token is needed; send the header 'Authorization: Bearer TOKEN'");
    return admit(find_role(access, authorization + 7 + strspn(authorization + 7, " ")));
}
