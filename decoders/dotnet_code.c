/* Reads the runtime's events about methods and modules. Later versions of each event only append
 * fields, so one layout serves all. */
#include "decoders/dotnet_records.h"

#include <strings.h>

#include "decoders/dotnet_names.h"
#include "decoders/dotnet_roles.h"
#include "decoders/nettrace_text.h"

#define MAX_PATH 4096

/* In a method's flags */
#define TIER_SHIFT 7
#define TIER_MASK 7
#define TIER_ON_STACK_REPLACEMENT 5

/* Reads a method's type and name into `name`, which holds EVENT_MAX_NAME bytes. */
static void read_name(struct cursor *payload, char *name)
{
    char type[DOTNET_MAX_RAW_TYPE];
    char method[EVENT_MAX_NAME];

    nettrace_copy_utf16(payload, type, sizeof type);
    nettrace_copy_utf16(payload, method, sizeof method);
    dotnet_names_tidy(name, EVENT_MAX_NAME, type, method);
}

static bool read_method(const struct dotnet_output *output, struct nettrace_record *record,
                        enum code_change change)
{
    struct cursor *payload = &record->payload;
    char name[EVENT_MAX_NAME];
    struct event event = {.type = EVENT_CODE, .code = {.name = name, .change = change}};

    cursor_skip(payload, 8); /* the method's id */
    event.code.module = cursor_u64(payload);
    event.code.start = cursor_u64(payload);
    event.code.size = cursor_u32(payload);
    cursor_skip(payload, 4); /* its token */

    uint32_t tier = cursor_u32(payload) >> TIER_SHIFT & TIER_MASK;
    read_name(payload, name);
    event.code.role =
        tier == TIER_ON_STACK_REPLACEMENT ? ROLE_REPLACEMENT : dotnet_roles_find(name);
    return event.code.size <= UINT64_MAX - event.code.start && dotnet_emit(output, record, &event);
}

bool dotnet_read_method_load(const struct dotnet_output *output, struct nettrace_record *record)
{
    return read_method(output, record, CODE_LOADED);
}

bool dotnet_read_method_unload(const struct dotnet_output *output, struct nettrace_record *record)
{
    return read_method(output, record, CODE_UNLOADED);
}

bool dotnet_read_method_present(const struct dotnet_output *output, struct nettrace_record *record)
{
    return read_method(output, record, CODE_PRESENT);
}

/* The first call of a precompiled method, whose code has been there since its image was mapped. */
bool dotnet_read_entry_point(const struct dotnet_output *output, struct nettrace_record *record)
{
    struct cursor *payload = &record->payload;
    char name[EVENT_MAX_NAME];
    struct event event = {.type = EVENT_CODE, .code = {.name = name, .change = CODE_PRESENT}};

    cursor_skip(payload, 8); /* the method's id */
    read_name(payload, name);
    nettrace_utf16(payload); /* its signature */
    event.code.start = cursor_u64(payload);
    event.code.role = dotnet_roles_find(name);
    return dotnet_emit(output, record, &event);
}

/* A module built in memory has a dotted name for a path, so only known extensions are cut. */
static void module_name(char *name, const char *path)
{
    const char *file = path;

    for (const char *at = path; *at; at++) {
        if (*at == '/' || *at == '\\')
            file = at + 1;
    }
    size_t length = strlen(file);
    const char *extension = length > 4 ? file + length - 4 : "";
    if (strcasecmp(extension, ".dll") == 0 || strcasecmp(extension, ".exe") == 0)
        length -= 4;
    text_clean(name, EVENT_MAX_NAME, file, length);
}

bool dotnet_read_module(const struct dotnet_output *output, struct nettrace_record *record)
{
    struct cursor *payload = &record->payload;
    char path[MAX_PATH];
    char name[EVENT_MAX_NAME];
    struct event event = {.type = EVENT_MODULE, .module = {.name = name}};

    event.module.id = cursor_u64(payload);
    cursor_skip(payload, 16); /* its assembly, its flags and a reserved word */
    nettrace_copy_utf16(payload, path, sizeof path);
    module_name(name, path);
    return dotnet_emit(output, record, &event);
}
