/* The viewer's files, which bridge/viewer/viewer.mk builds into the program. */
#ifndef BRIDGE_SERVER_PAGE_H
#define BRIDGE_SERVER_PAGE_H

#include <stdbool.h>
#include <stddef.h>

/* The page shows names that a target chose. Under this policy nothing but our own files can run,
 * no text can become markup, and nothing can be sent elsewhere. */
#define PAGE_POLICY                                                                                \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "                    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'"

struct page_file {
    const char *path; /* NULL ends the list */
    const unsigned char *bytes;
    size_t size;
    const unsigned char *gzip;
    size_t gzip_size;
};

extern const struct page_file page_files[];

/* NULL if there is none. */
const struct page_file *page_find(const char *path);

/* Whether the value of an Accept-Encoding header allows gzip. It is taken apart in place. */
bool page_may_be_gzip(char *accepted);

const char *page_content_type(const struct page_file *file);

#endif
