/* For LD_PRELOAD: a resolver that never answers for a name with "localhost" in it. */
#include <dlfcn.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found)
{
    __typeof__(getaddrinfo) *next;

    while (name && strstr(name, "localhost"))
        (void)pause();
    *(void **)&next = dlsym(RTLD_NEXT, "getaddrinfo");
    return next(name, service, hints, found);
}
