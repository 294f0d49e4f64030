/* libcurl, loaded when a sink first needs it. It brings some thirty libraries of its own, which
 * would otherwise add to the start and the footprint of every command. */
#ifndef BRIDGE_SINKS_LIBCURL_H
#define BRIDGE_SINKS_LIBCURL_H

#include <curl/curl.h>

#include "core/error.h"

/* clang-format off */
#define LIBCURL_FUNCTIONS(X) \
    X(global_init) X(slist_append) X(slist_free_all) \
    X(easy_init) X(easy_setopt) X(easy_getinfo) X(easy_strerror) X(easy_cleanup) \
    X(multi_init) X(multi_add_handle) X(multi_perform) X(multi_poll) X(multi_info_read) \
    X(multi_remove_handle) X(multi_cleanup)
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define LIBCURL_MEMBER(name) __typeof__(curl_##name) *name;

struct libcurl {
    LIBCURL_FUNCTIONS(LIBCURL_MEMBER)
};

/* It stays loaded. For the main thread. */
bool libcurl_load(struct libcurl *curl, struct error *error);

#endif
