/* Checks and conveniences for all the targets. */
#include "tests/fuzz/fuzz.h"

#include <sanitizer/common_interface_defs.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/text.h"

/* Standard error is closed while fuzzing, and the sanitizers' own output is not. */
void fuzz_fail(const char *condition, const char *file, int line)
{
    char message[512];

    (void)snprintf(message, sizeof message, "%s:%d: broken invariant: %s", file, line, condition);
    __sanitizer_report_error_summary(message);
    abort();
}

static bool has_no_controls(const char *text, size_t size, uint32_t allowed)
{
    for (size_t at = 0, length; at < size; at += length) {
        uint32_t character = (uint8_t)text[at];

        length = character < 0x80 ? 1 : text_decode(text + at, size - at, &character);
        if ((character < ' ' && character != allowed) || (character >= 0x7f && character < 0xa0) ||
            (character >= 0x80 && length == 1))
            return false;
    }
    return true;
}

bool is_clean(const char *text)
{
    return has_no_controls(text, strlen(text), ' ');
}

bool is_clean_lines(struct buffer *lines)
{
    return has_no_controls(buffer_borrow_text(lines), lines->size, '\n');
}

bool is_explained(const struct error *error)
{
    return error->code != ERROR_NONE && error->text[0] && is_clean(error->text);
}

bool is_same(const struct buffer *a, const struct buffer *b)
{
    return a->size == b->size && (!a->size || memcmp(a->data, b->data, a->size) == 0);
}

char *text_of(struct cursor input)
{
    char *text = strndup(cursor_left(&input) ? (const char *)input.at : "", cursor_left(&input));

    REQUIRE(text);
    return text;
}

const char *file_of(struct cursor input)
{
    static int fd = -1;
    static char path[32];
    ssize_t size = (ssize_t)cursor_left(&input);

    if (fd < 0) {
        fd = memfd_create("input", MFD_CLOEXEC);
        (void)snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    REQUIRE(ftruncate(fd, size) == 0 && pwrite(fd, input.at, (size_t)size, 0) == size);
    return path;
}
