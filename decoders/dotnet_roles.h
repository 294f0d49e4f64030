/* Knows which methods of the .NET libraries block, and which are where the sampler parks. */
#ifndef DECODERS_DOTNET_ROLES_H
#define DECODERS_DOTNET_ROLES_H

#include "core/event.h"

/* `name` is tidy (decoders/dotnet_names.h). */
enum code_role dotnet_roles_find(const char *name);

/* Whether the method only does the throwing or the waiting that a profile of `kind` counts. Some
 * runtimes show such methods at the leaf, where they would hide the one that a user can change. */
bool dotnet_roles_is_means(enum kind kind, const char *name);

#endif
