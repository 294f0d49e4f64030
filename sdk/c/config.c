#include "config.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/version.h"

#define PUSH_DELAY_LIMIT_MS 10000

bool options_copy(void *ours, size_t size, const void *given)
{
    size_t theirs = given ? *(const size_t *)given : 0;

    memset(ours, 0, size);
    if (given)
        memcpy(ours, given, theirs < size ? theirs : size);
    return !given || theirs >= sizeof theirs;
}

static void write_hello(struct message *hello, const struct flametap_options *options)
{
    char delay[16];

    json_open(hello, NULL, '{');
    json_put_text(hello, "id", "hello");
    json_open(hello, "hello", '{');
    json_put_text(hello, "sdk", "c/" FLAMETAP_VERSION);
    json_put_text(hello, "service", options->service);
    json_put_pairs(hello, "labels", options->labels);
    if (options->pushes) {
        json_open(hello, "pushes", '[');
        json_put_text(hello, NULL, options->pushes & FLAMETAP_CPU ? "cpu" : NULL);
        json_put_text(hello, NULL, options->pushes & FLAMETAP_WALL ? "wall" : NULL);
        json_close(hello, ']');
        json_put_text(hello, "sampler", options->sampler);
        snprintf(delay, sizeof delay, "%ums", options->push_delay_ms);
        json_put_text(hello, "push_delay", options->push_delay_ms ? delay : NULL);
    }
    json_close(hello, '}');
    json_close(hello, '}');
}

/* A set-user-ID program must not run what its caller names, so it has no variables. */
static const char *setting(const char *option, const char *variable)
{
    const char *value = option && *option ? option : secure_getenv(variable);

    return value && *value ? value : NULL;
}

static bool find_on_path(const char *name, char path[PATH_MAX])
{
    for (const char *at = secure_getenv("PATH"); at && *at; at += strspn(at, ":")) {
        int size = (int)strcspn(at, ":");

        if (*at == '/' && snprintf(path, PATH_MAX, "%.*s/%s", size, at, name) < PATH_MAX &&
            access(path, X_OK) == 0)
            return true;
        at += size;
    }
    return false;
}

/* The path is made absolute, because a daemon leaves its working folder. */
static const char *find_helper(const char *named, char path[PATH_MAX])
{
    if (!named)
        return find_on_path("flametap-helper", path) || find_on_path("flametap", path) ? path
                                                                                       : NULL;
    if (strcmp(named, "none") == 0)
        return NULL;
    if (!strchr(named, '/'))
        return find_on_path(named, path) ? path : named;
    return *named != '/' && realpath(named, path) ? path : named;
}

/* One allocation holds the pointers and the texts. */
static char **copy_environment(void)
{
    size_t count = 0, size = 0;

    for (; environ && environ[count]; count++)
        size += strlen(environ[count]) + 1;

    char **copy = malloc((count + 1) * sizeof *copy + size);

    if (!copy)
        return NULL;

    char *text = (char *)(copy + count + 1);

    for (size_t i = 0; i < count; i++) {
        copy[i] = text;
        text = stpcpy(text, environ[i]) + 1;
    }
    copy[count] = NULL;
    return copy;
}

int config_init(struct config *config, const struct flametap_options *given)
{
    struct flametap_options options;
    char path[PATH_MAX];

    if (!options_copy(&options, sizeof options, given) ||
        options.pushes > (FLAMETAP_CPU | FLAMETAP_WALL) ||
        options.push_delay_ms > PUSH_DELAY_LIMIT_MS)
        return -EINVAL;

    const char *socket = setting(options.socket, "FLAMETAP_SOCKET");
    const char *helper = find_helper(setting(options.helper, "FLAMETAP_HELPER"), path);

    *config = (struct config){.pushes = options.pushes,
                              .verbose = setting(NULL, "FLAMETAP_VERBOSE") != NULL};
    write_hello(&config->hello, &options);

    int error = config->hello.error;

    if (socket && !(config->socket = strdup(socket)))
        error = -ENOMEM;
    if (!socket && helper &&
        !((config->helper = strdup(helper)) && (config->environment = copy_environment())))
        error = -ENOMEM;
    if (error)
        config_free(config);
    return error;
}

void config_free(struct config *config)
{
    free(config->hello.data);
    free(config->socket);
    free(config->helper);
    free(config->environment);
    *config = (struct config){0};
}
