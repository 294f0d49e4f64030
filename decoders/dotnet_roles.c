/* The roles of .NET's own methods.
 *
 * The sampler sees only managed frames, and the call into native code is often inlined. So a wait
 * is listed under each method that can be the last managed frame above it. */
#include "decoders/dotnet_roles.h"

#include <string.h>

#include "core/text.h"
#include "core/util.h"

/* Each name is the start of a method's, which takes in its variants and local functions. */
struct role {
    const char *name;
    enum code_role role;
};

static const struct role threading[] = {
    {"Thread.PollGC", ROLE_SAFEPOINT},
    {"Thread.Sleep", ROLE_WAIT},
    {"Thread.UninterruptibleSleep", ROLE_WAIT},
    {"Thread.Join", ROLE_WAIT},
    {"Monitor.Wait", ROLE_WAIT},
    {"Monitor.ObjWait", ROLE_WAIT},
    {"Monitor.Enter_Slowpath", ROLE_WAIT},
    {"Monitor.TryEnter_Slowpath", ROLE_WAIT},
    {"WaitHandle.Wait", ROLE_WAIT},
    {"WaitHandle.SignalAndWait", ROLE_WAIT},
    {"ManualResetEventSlim.Wait", ROLE_WAIT},
    {"SemaphoreSlim.WaitUntilCountOrTimeout", ROLE_WAIT},
    {"LowLevelLifoSemaphore.Wait", ROLE_WAIT},
    {"LowLevelMonitor.Wait", ROLE_WAIT},
};

static const struct role interop[] = {
    {"LowLevelMonitor_Wait", ROLE_WAIT},
    {"LowLevelMonitor_TimedWait", ROLE_WAIT},
    {"WaitForSocketEvents", ROLE_WAIT},
    {"Poll", ROLE_WAIT},
    {"Select", ROLE_WAIT},
    {"Accept", ROLE_WAIT},
    {"ReadStdin", ROLE_WAIT},
};

static const struct role others[] = {
    {"System.Net.Sockets.SocketAsyncEngine.EventLoop", ROLE_WAIT},
    {"System.IO.StdInReader.ReadKey", ROLE_WAIT},
    {"System.GC.WaitForPendingFinalizers", ROLE_WAIT},
};

static enum code_role find(const struct role *roles, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (text_after(name, roles[i].name))
            return roles[i].role;
    }
    return ROLE_PLAIN;
}

enum code_role dotnet_roles_find(const char *name)
{
    const char *rest = text_after(name, "System.Threading.");

    if (rest)
        return find(threading, COUNT_OF(threading), rest);
    rest = text_after(name, "Interop.Sys.");
    if (rest)
        return find(interop, COUNT_OF(interop), rest);
    return find(others, COUNT_OF(others), name);
}

bool dotnet_roles_is_means(enum kind kind, const char *name)
{
    if (kind == KIND_CONTENTION)
        return text_after(name, "System.Threading.Monitor.") ||
               text_after(name, "System.Threading.Lock.");
    return kind == KIND_EXCEPTION && text_after(name, "System.Runtime.EH.");
}
