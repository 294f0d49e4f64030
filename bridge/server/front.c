/* The front of a command that serves. */
#include "bridge/server/front.h"

#include <unistd.h>

#include "bridge/commands/commands.h"

#define LACK_OF_TLS                                                                                \
    "TLS; give --tls-cert and --tls-key, or --allow-plaintext if the network may read the token "  \
    "and the profiles"

static bool read_address(struct address *address, const char *option, const char *text,
                         struct error *error)
{
    if (!address_read(address, text) || address->port < 0)
        return error_set(error, ERROR_INVALID,
                         "%s: '%.64s' is not HOST:PORT, as in " DEFAULT_LISTEN, option, text);
    if (!address->host[0])
        (void)snprintf(address->host, sizeof address->host, "127.0.0.1");
    return true;
}

static bool read_keyring(struct keyring *keys, const struct settings *settings, bool again,
                         struct error *error)
{
    tls_identity_free(&keys->identity);
    for (enum role role = ROLE_VIEWER; role < ROLE_COUNT; role++) {
        if (!secret_read_token(keys->tokens[role], role, settings, again, error) ||
            !secret_make(keys->tickets[role], error))
            return false;
    }
    if (keys->tokens[ROLE_VIEWER][0] &&
        strcmp(keys->tokens[ROLE_VIEWER], keys->tokens[ROLE_OWNER]) == 0)
        return error_set(error, ERROR_INVALID,
                         "the viewers' token is the same as the bridge's; choose another");
    if (tls_identity_read(&keys->identity, &settings->access, again, error))
        return true;
    tls_identity_free(&keys->identity);
    return false;
}

bool front_read_addresses(struct front *front, const struct settings *settings, struct error *error)
{
    const char *health = settings->access.health_listen;
    struct address allowed;

    front->settings = settings;
    front->health.port = -1;
    if (!read_address(&front->address, "--listen",
                      settings->listen ? settings->listen : DEFAULT_LISTEN, error) ||
        (health && !read_address(&front->health, "--health-listen", health, error)))
        return false;
    for (size_t i = 0; i < BUFFER_COUNT(&settings->allowed_hosts, const char *); i++) {
        const char *host = BUFFER_ITEMS(&settings->allowed_hosts, const char *)[i];

        if (!address_read(&allowed, host) || !allowed.host[0])
            return error_set(error, ERROR_INVALID, "--allow-host: '%.64s' is not a host name",
                             host);
    }
    return true;
}

bool front_check_exposure(const struct front *front, struct error *error)
{
    const struct settings *settings = front->settings;

    return settings->access.certificate || settings->access.plaintext ||
           address_check_loopback(&front->address, LACK_OF_TLS, error);
}

bool front_read_settings(struct front *front, const struct settings *settings, struct error *error)
{
    return front_read_addresses(front, settings, error) &&
           read_keyring(&front->keys, settings, false, error);
}

/* What it would take to listen beyond loopback, or NULL. */
static const char *find_lack(const struct front *front)
{
    if (front->made_token)
        return "a token; set FLAMETAP_TOKEN, or give --token-file";
    if (!front->keys.identity.key && !front->settings->access.plaintext)
        return LACK_OF_TLS;
    return NULL;
}

bool front_open(struct front *front, struct error *error)
{
    struct keyring *keys = &front->keys;
    struct server *server = &front->server;
    int listeners[ENTRANCE_COUNT] = {-1, -1};

    front->made_token = !keys->tokens[ROLE_OWNER][0];
    if (front->made_token && !secret_make(keys->tokens[ROLE_OWNER], error))
        return false;
    server->access = (struct access){keys->tokens[ROLE_OWNER], front->address.host,
                                     &front->settings->allowed_hosts, keys->tokens[ROLE_VIEWER]};
    for (enum role role = ROLE_VIEWER; role < ROLE_COUNT; role++)
        server->tickets[role] = keys->tickets[role];
    server->identity = keys->identity.key ? &keys->identity : NULL;
    server->visitors.limits = front->settings->limits;

    listeners[ENTRANCE_MAIN] = address_listen(&front->address, "--listen", find_lack(front), error);
    if (listeners[ENTRANCE_MAIN] < 0)
        return false;
    if (front->health.port >= 0 && (listeners[ENTRANCE_HEALTH] = address_listen(
                                        &front->health, "--health-listen", NULL, error)) < 0) {
        (void)close(listeners[ENTRANCE_MAIN]);
        return false;
    }
    return server_open(server, listeners, error);
}

bool front_announce(struct front *front, struct error *error)
{
    char *link = front->link;
    int length =
        snprintf(link, sizeof front->link, "%s://%s/", front->server.identity ? "https" : "http",
                 address_write(&front->address).text);

    printf("listening on %s\n", link);
    if (front->made_token) {
        (void)snprintf(link + length, sizeof front->link - (size_t)length, "#token=%.*s",
                       SECRET_SIZE, front->keys.tokens[ROLE_OWNER]);
        printf("link: %s\n", link);
    }
    if (front->health.port >= 0)
        printf("health: http://%s/healthz\n", address_write(&front->health).text);
    return command_flush(error) || !error->code;
}

bool front_prepare_keys(struct front *front, const struct settings *fresh, struct error *error)
{
    struct keyring *next = &front->next_keys;

    if (!read_keyring(next, fresh, true, error))
        return false;
    if (!next->identity.key != !front->keys.identity.key)
        return error_set(error, ERROR_INVALID, "to turn TLS on or off takes a restart");
    if (!next->tokens[ROLE_OWNER][0] && !front->made_token)
        return error_set(error, ERROR_INVALID, "to do without --token-file takes a restart");
    if (!next->tokens[ROLE_OWNER][0])
        memcpy(next->tokens[ROLE_OWNER], front->keys.tokens[ROLE_OWNER], sizeof *next->tokens);
    return true;
}

void front_change_keys(struct front *front)
{
    struct keyring *keys = &front->keys;
    struct keyring *next = &front->next_keys;

    for (enum role role = ROLE_VIEWER; role < ROLE_COUNT; role++) {
        if (strcmp(keys->tokens[role], next->tokens[role]) == 0)
            continue;
        memcpy(keys->tokens[role], next->tokens[role], sizeof *keys->tokens);
        memcpy(keys->tickets[role], next->tickets[role], sizeof *keys->tickets);
        front->made_token &= role != ROLE_OWNER;
        visitors_close_role(&front->server.visitors, role);
    }
    tls_identity_free(&keys->identity);
    keys->identity = next->identity;
    next->identity = (struct tls_identity){0};
}

void front_close(struct front *front)
{
    server_close(&front->server);
    tls_identity_free(&front->keys.identity);
    tls_identity_free(&front->next_keys.identity);
}
