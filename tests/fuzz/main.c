/* One libFuzzer program for all the targets.
 *
 *   fuzzer --list                    the name of each target, and its largest input
 *   fuzzer --sow=TARGET FOLDER       writes its seeds there
 *   fuzzer --target=TARGET ...       libFuzzer's own arguments follow */
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/table.h"
#include "core/text.h"
#include "tests/fuzz/script.h"

#define PREFIX_SIZE 2

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t most, unsigned seed);

static const struct fuzz_target *const targets[] = {
    &backends_target, &binaries_target, &code_target,      &imports_target,
    &names_target,    &nettrace_target, &processes_target, &recordings_target,
    &replies_target,  &requests_target, &settings_target,  &socket_target};

static const struct fuzz_target *target;
static size_t part_count;

struct seeds {
    const char *folder;
    uint8_t part;
};

void sow(struct seeds *seeds, uint8_t choice, const void *bytes, size_t size)
{
    char path[PATH_MAX];

    (void)snprintf(path, sizeof path, "%s/seed-%u-%u-%08x", seeds->folder, seeds->part, choice,
                   (unsigned)hash_bytes(bytes, size, 0));

    FILE *file = fopen(path, "wb");
    REQUIRE(file);
    (void)fwrite((uint8_t[]){seeds->part, choice}, 1, PREFIX_SIZE, file);
    if (size)
        (void)fwrite(bytes, 1, MIN(size, target->max_size - PREFIX_SIZE), file);
    REQUIRE(fclose(file) == 0);
}

void sow_buffer(struct seeds *seeds, uint8_t choice, struct buffer *bytes)
{
    sow(seeds, choice, bytes->data, bytes->size);
    buffer_free(bytes);
}

void sow_texts(struct seeds *seeds, const char *const *texts)
{
    for (uint8_t i = 0; texts[i]; i++)
        sow(seeds, i, texts[i], strlen(texts[i]));
}

void sow_files(struct seeds *seeds, uint8_t choice, const char *pattern)
{
    glob_t found = {0};

    (void)glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *file = fopen(found.gl_pathv[i], "rb");
        struct buffer start = {0};

        REQUIRE(file && buffer_reserve(&start, target->max_size));
        start.size = fread(start.data, 1, target->max_size, file);
        (void)fclose(file);
        sow_buffer(seeds, choice, &start);
    }
    globfree(&found);
}

static _Noreturn void leave(int status)
{
    (void)fflush(NULL);
    _exit(status);
}

static void choose_target(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(targets); i++)
        target = strcmp(targets[i]->name, name) == 0 ? targets[i] : target;
    if (!target) {
        (void)fputs("give --list, --sow=TARGET FOLDER, or --target=TARGET first\n", stderr);
        leave(2);
    }
    while (part_count < FUZZ_MAX_PARTS && target->parts[part_count].run)
        part_count++;
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    const char *first = *count > 1 ? (*arguments)[1] : "";
    const char *sown = *count > 2 ? text_after(first, "--sow=") : NULL;

    /* The builders that are shared with the unit tests assert with cmocka. */
    (void)setenv("CMOCKA_TEST_ABORT", "1", true);
    if (strcmp(first, "--list") == 0) {
        for (size_t i = 0; i < COUNT_OF(targets); i++)
            (void)printf("%s %zu\n", targets[i]->name, targets[i]->max_size);
        leave(0);
    }
    choose_target(sown ? sown : text_after(first, "--target="));
    for (size_t i = 0; sown && i < part_count; i++)
        target->parts[i].sow(&(struct seeds){(*arguments)[2], (uint8_t)i});
    if (sown)
        leave(0);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size >= PREFIX_SIZE && bytes[0] < part_count)
        target->parts[bytes[0]].run(cursor_over(bytes + PREFIX_SIZE, size - PREFIX_SIZE), bytes[1]);
    return 0;
}

/* An input stays with its part, for which it has been bred. */
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t most, unsigned seed)
{
    if (size < PREFIX_SIZE || most <= PREFIX_SIZE || size > most || bytes[0] >= part_count)
        return LLVMFuzzerMutate(bytes, size, most);
    if (seed % 16 == 0) {
        bytes[1] = (uint8_t)(seed >> 8);
        return size;
    }
    if (target->parts[bytes[0]].is_protobuf && seed % 16 > 1)
        return PREFIX_SIZE +
               script_mutate(bytes + PREFIX_SIZE, size - PREFIX_SIZE, most - PREFIX_SIZE, seed);
    return PREFIX_SIZE +
           LLVMFuzzerMutate(bytes + PREFIX_SIZE, size - PREFIX_SIZE, most - PREFIX_SIZE);
}
