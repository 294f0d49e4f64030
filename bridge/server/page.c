/* The viewer's files. */
#include "bridge/server/page.h"

#include <string.h>

#include "core/util.h"

const struct page_file *page_find(const char *path)
{
    if (strcmp(path, "/") == 0)
        path = "/index.html";
    for (const struct page_file *file = page_files; file->path; file++) {
        if (strcmp(file->path, path) == 0)
            return file;
    }
    return NULL;
}

bool page_may_be_gzip(char *accepted)
{
    while (accepted) {
        char *parameters = strsep(&accepted, ",");

        parameters += strspn(parameters, " \t");
        if (strcasecmp(strsep(&parameters, "; \t"), "gzip") != 0)
            continue;

        /* A quality of zero, however it is spelled, is a refusal. */
        return !parameters || !strchr(parameters, '=') || strpbrk(parameters, "123456789");
    }
    return false;
}

const char *page_content_type(const struct page_file *file)
{
    static const char *const types[][2] = {{".html", "text/html; charset=utf-8"},
                                           {".css", "text/css; charset=utf-8"},
                                           {".js", "text/javascript; charset=utf-8"},
                                           {".svg", "image/svg+xml"}};

    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (strcmp(strrchr(file->path, '.'), types[i][0]) == 0)
            return types[i][1];
    }
    return "application/octet-stream";
}
