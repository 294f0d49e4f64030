/* For LD_PRELOAD: a resolver that never answers for the name localhost. */
#include <dlfcn.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found)
{
    __typeof__(getaddrinfo) *next;

    while (name && strcmp(name, "localhost") == 0)
        (void)pause();
    *(void **)&next = dlsym(RTLD_NEXT, "getaddrinfo");
    return next(name, service, hints, found);
}
