/* Looks for debug files where debuggers do. */
#include "session/names/debug_files.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <zlib.h>

#include "core/text.h"
#include "core/util.h"
#include "session/system/descriptors.h"
#include "session/system/paths.h"
#include "session/system/rights.h"

#define DEBUG_FOLDER "/usr/lib/debug"

/* A checksum takes reading all of the file. */
#define MAX_CHECKSUM_BYTES (256 * MIB)

struct search {
    struct process visitor;
    const struct elf_file *file;
    const char *path;
    char link[NAME_MAX + 1]; /* "" if there is none */
    uint32_t checksum;
};

static void read_link(struct search *search)
{
    char room[sizeof search->link + sizeof search->checksum];
    struct cursor link =
        elf_file_read(search->file, &search->file->debug_link, 0, room, sizeof room);
    size_t length = strnlen(room, cursor_left(&link));

    cursor_skip(&link, length + 4 - length % 4);
    search->checksum = cursor_u32(&link);
    if (!link.failed && !memchr(room, '/', length))
        memcpy(search->link, room, length + 1);
}

static bool has_checksum(const struct elf_file *file, uint32_t expected)
{
    struct elf_part all = {.size = (uint64_t)file->status.st_size};
    uint8_t room[64 * KIB];
    uLong checksum = 0;

    if (all.size > MAX_CHECKSUM_BYTES)
        return false;
    for (uint64_t done = 0; done < all.size; done += sizeof room) {
        struct cursor bytes = elf_file_read(file, &all, done, room, sizeof room);

        checksum = crc32_z(checksum, room, cursor_left(&bytes));
    }
    return checksum == expected;
}

static bool belongs(const struct search *search, const struct elf_file *candidate)
{
    const struct elf_file *file = search->file;

    if (!file->build_id_size)
        return has_checksum(candidate, search->checksum);
    return candidate->build_id_size == file->build_id_size &&
           memcmp(candidate->build_id, file->build_id, file->build_id_size) == 0;
}

/* The target chooses where a link leads, and must not have us read what is kept from it. */
static int keep_if_open_to(const struct elf_file *file, int handle)
{
    struct stat status;

    if (handle >= 0 && !(path_peek(handle, "", &status) &&
                         ((status.st_mode & S_IROTH) || status.st_uid == file->status.st_uid)))
        descriptor_close(&handle);
    return handle;
}

static struct elf_file *try_path(const struct search *search, int root, const char *path, int flags)
{
    struct stat status;
    int handle = keep_if_open_to(search->file, path_find(&search->visitor, root, path, flags));
    struct elf_file *candidate = elf_file_open(path_open_plain(handle, &status));

    if (candidate && candidate->symtab.entries.size && belongs(search, candidate))
        return candidate;
    elf_file_close(candidate);
    return NULL;
}

static struct elf_file *search_below(const struct search *search, int root)
{
    static const struct {
        const char *before_folder;
        const char *after_folder;
        int flags;
    } places[] = {{"", "", O_NOFOLLOW}, {"", ".debug/", O_NOFOLLOW}, {DEBUG_FOLDER, "", 0}};
    int folder_length = (int)(text_base_name(search->path) - search->path);
    struct elf_file *found = NULL;
    char path[PATH_MAX];

    if (root < 0)
        return NULL;
    if (search->file->build_id_size) {
        char id[2 * ELF_MAX_BUILD_ID + 1];

        text_to_hex(id, search->file->build_id, search->file->build_id_size);
        (void)snprintf(path, sizeof path, DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2);
        found = try_path(search, root, path, 0);
    }
    for (size_t i = 0; !found && search->link[0] && i < COUNT_OF(places); i++) {
        if (snprintf(path, sizeof path, "%s%.*s%s%s", places[i].before_folder, folder_length,
                     search->path, places[i].after_folder, search->link) < (int)sizeof path)
            found = try_path(search, root, path, places[i].flags);
    }
    return found;
}

struct elf_file *debug_file_find(const struct elf_file *file, const struct process *process,
                                 int root, const char *path)
{
    struct search search = {.visitor = *process, .file = file, .path = path};

    read_link(&search);
    struct elf_file *found = search_below(&search, root);
    if (!found) {
        int own_root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);

        search.visitor = rights_outside(process);
        found = search_below(&search, own_root);
        descriptor_close(&own_root);
    }
    return found;
}
