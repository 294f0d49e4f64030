/* What the backends call a target's runtime, and which of its frames are the user's own code. */
#include "proto/platform.h"

#include "core/text.h"
#include "core/util.h"

/* Each is known by how the runtime's name begins, or that of the SDK. */
static const struct row {
    const char *runtime;
    const char *sdk;
    struct platform platform;
} rows[] = {
    {".NET", "dotnet/", {"csharp", "dotnet"}},
    {"Node", "node/", {"node", "v8js"}},
    {"Python", "python/", {"python", "cpython"}},
    {"PHP", "php/", {"php", "php"}},
    {"HHVM", NULL, {"php", "php"}},
    {"JVM", NULL, {"java", "jvm"}},
    {"Erlang", NULL, {"elixir", "beam"}},
    {"SBCL", NULL, {"other", ""}},
    {"CCL", NULL, {"other", ""}},
};

static const struct platform native = {"native", ""};

const struct platform *platform_of(const struct link *link)
{
    const char *sdk = link_label(link, "sdk");

    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (text_after(link->target->runtime, rows[i].runtime) ||
            (sdk && rows[i].sdk && text_after(sdk, rows[i].sdk)))
            return &rows[i].platform;
    }
    return &native;
}

void platform_write_module(char *out, size_t capacity, const struct frame *frame)
{
    const char *module =
        frame->module[0] || !frame->place.file ? frame->module : text_base_name(frame->place.file);
    size_t length = strlen(module);

    if (!length && frame->kind == FRAME_MANAGED) {
        module = frame->name;
        length = strcspn(module, " (<");
        while (length && !strchr(".:\\", module[length - 1]))
            length--;
        while (length && strchr(".:\\", module[length - 1]))
            length--;
    }
    text_clean(out, capacity, module, length);
}

static bool begins_with_one(const char *text, const char *prefixes)
{
    for (const char *prefix = prefixes; text && *prefix; prefix += strspn(prefix, ", ")) {
        size_t length = strcspn(prefix, ",");

        if (length && strncmp(text, prefix, length) == 0)
            return true;
        prefix += length;
    }
    return false;
}

static bool is_installed(const char *text)
{
    static const char *const folders[] = {"node_modules/",  "node:",        "site-packages/",
                                          "dist-packages/", "/lib/python3", "<frozen ",
                                          "/vendor/"};

    for (size_t i = 0; text && i < COUNT_OF(folders); i++) {
        if (strstr(text, folders[i]))
            return true;
    }
    return false;
}

bool platform_is_in_app(const struct platform *platform, const struct frame *frame,
                        const char *prefixes)
{
    static const char namespaces[] =
        "System.,Microsoft.,Interop.,DynamicMethod.,java.,javax.,jdk.,sun.,com.sun.,kotlin.,scala.";

    if (prefixes[0])
        return begins_with_one(frame->name, prefixes) || begins_with_one(frame->module, prefixes) ||
               begins_with_one(frame->place.file, prefixes);
    if (frame->kind == FRAME_NATIVE)
        return platform == &native && !begins_with_one(frame->module, "[,ld-") &&
               !(text_after(frame->module, "lib") && strstr(frame->module, ".so"));
    return frame->kind == FRAME_MANAGED && !begins_with_one(frame->name, namespaces) &&
           !begins_with_one(frame->module, namespaces) && !is_installed(frame->name) &&
           !is_installed(frame->place.file);
}
