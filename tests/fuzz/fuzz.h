/* What the fuzz targets share. docs/testing.md says how to run them.
 *
 * A target is a few kindred parts. An input's first byte chooses the part, and its second is the
 * `choice`, by which the part varies what it does with the rest. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include "core/buffer.h"
#include "core/cursor.h"
#include "core/error.h"
#include "core/util.h"

struct seeds;

struct fuzz_part {
    void (*run)(struct cursor input, uint8_t choice);
    void (*sow)(struct seeds *seeds);
    bool is_protobuf; /* or a script, which is one: see script.h */
};

#define FUZZ_MAX_PARTS 8

struct fuzz_target {
    const char *name;
    size_t max_size; /* of an input */
    struct fuzz_part parts[FUZZ_MAX_PARTS];
};

extern const struct fuzz_target backends_target, binaries_target, code_target, imports_target,
    names_target, nettrace_target, processes_target, recordings_target, replies_target,
    requests_target, settings_target, socket_target;

void sow(struct seeds *seeds, uint8_t choice, const void *bytes, size_t size);

/* Frees `bytes`. */
void sow_buffer(struct seeds *seeds, uint8_t choice, struct buffer *bytes);

/* The list ends with NULL. Each text's position is its choice. */
void sow_texts(struct seeds *seeds, const char *const *texts);
#define SOW_TEXTS(seeds, ...) sow_texts(seeds, (const char *const[]){__VA_ARGS__, NULL})

/* The start of each file that matches a shell pattern, if any does. */
void sow_files(struct seeds *seeds, uint8_t choice, const char *pattern);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

/* By the definition in core/text.h. The second also allows line feeds. */
bool is_clean(const char *text);
bool is_clean_lines(struct buffer *lines);

/* Whether it has a class, and a line for people. */
bool is_explained(const struct error *error);

bool is_same(const struct buffer *a, const struct buffer *b);

/* A copy with a terminator and no room after it, for the caller to free. */
char *text_of(struct cursor input);

/* The next `size` bytes at most, for feeding a stream in pieces. */
static inline struct cursor next_piece(struct cursor *input, size_t size)
{
    return cursor_slice(input, MIN(size, cursor_left(input)));
}

static inline struct buffer borrow_bytes(struct cursor input)
{
    return (struct buffer){.data = (uint8_t *)input.at, .size = cursor_left(&input)};
}

/* The path of the one file in memory, which holds `input` until the next call. */
const char *file_of(struct cursor input);

/* Declares the mock that the linker puts in place of a function; see fuzz.mk. */
#define MOCK(function) __typeof__(function) __wrap_##function

/* Declares the function that a mock has replaced. */
#define REAL(function) __typeof__(function) __real_##function

#endif
