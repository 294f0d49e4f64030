/* libcurl, loaded when a sink first needs it. */
#include "bridge/sinks/libcurl.h"

#include <dlfcn.h>

#define LIBRARY "libcurl.so.4"

#define FIND(name) found = found && (*(void **)&curl->name = dlsym(library, "curl_" #name)) != NULL;

bool libcurl_load(struct libcurl *curl, struct error *error)
{
    void *loaded = dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD);
    void *library = loaded ? loaded : dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    bool found = library != NULL;

    LIBCURL_FUNCTIONS(FIND)
    if (!found)
        return error_set(error, ERROR_FAILED,
                         "it needs libcurl 7.66 or later: %s; install the package libcurl4",
                         dlerror());
    /* Before 7.84 this is not safe while another thread uses the library. */
    return loaded || curl->global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ||
           error_set(error, ERROR_FAILED, "libcurl cannot be initialised");
}
