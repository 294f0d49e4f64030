/* The files in which one process names its compiled code. */
#include "session/names/jit_channel.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/text.h"
#include "core/util.h"
#include "decoders/perf_map.h"
#include "session/system/descriptors.h"
#include "session/system/paths.h"
#include "session/system/rights.h"

static void replace(struct jit_channel *channel, enum jit_slot slot, struct jit_file *file)
{
    jit_files_put(channel->pool, channel->files[slot]);
    channel->files[slot] = file;
}

void jit_channel_free(struct jit_channel *channel)
{
    for (enum jit_slot slot = 0; slot < JIT_SLOT_COUNT; slot++)
        replace(channel, slot, NULL);
}

static void trust_if_held(const struct process *process, int folder, const char *name,
                          struct jit_writer *writer)
{
    struct stat file;

    if (path_peek(folder, name, &file) && !jit_writer_owns(writer, &file) &&
        rights_is_writing(process, &file)) {
        writer->held_device = file.st_dev;
        writer->held_inode = file.st_ino;
    }
}

void jit_channel_find_held_map(const struct process *process, int temporary, pid_t own_pid,
                               struct jit_writer *writer)
{
    char name[32];

    (void)snprintf(name, sizeof name, PERF_MAP_NAME, own_pid);
    trust_if_held(process, temporary, name, writer);
}

void jit_channel_add_map(struct jit_channel *channel, enum jit_slot slot, int temporary,
                         pid_t own_pid, const struct jit_writer *writer)
{
    char name[32];

    (void)snprintf(name, sizeof name, PERF_MAP_NAME, own_pid);
    if (temporary >= 0)
        replace(channel, slot, jit_files_get(channel->pool, JIT_MAP, temporary, name, writer));
}

bool jit_channel_has_own_map(const struct jit_channel *channel)
{
    return channel->files[JIT_OWN_MAP] && jit_file_status(channel->files[JIT_OWN_MAP])->found;
}

bool region_is_jitdump(const struct region *region)
{
    return fnmatch("jit-[0-9]*.dump", text_base_name(region->path), 0) == 0;
}

void jit_channel_add_dump(struct jit_channel *channel, const struct region *region,
                          const struct process *process, int root, struct jit_writer writer)
{
    const char *name = text_base_name(region->path);
    int folder = region_find_folder(region, process, root);

    trust_if_held(process, folder, name, &writer);
    if (folder >= 0)
        replace(channel, JIT_OWN_DUMP,
                jit_files_get(channel->pool, JIT_DUMP, folder, name, &writer));
    descriptor_close(&folder);
}

void jit_channel_inherit(struct jit_channel *channel, const struct jit_channel *parent)
{
    struct jit_file *dump = parent->files[JIT_OWN_DUMP];
    struct jit_file *map = parent->files[JIT_OWN_MAP];

    if (parent->files[JIT_PARENT_MAP] && (!map || !jit_file_status(map)->found))
        map = parent->files[JIT_PARENT_MAP];
    replace(channel, JIT_OWN_DUMP, dump ? jit_file_hold(dump) : NULL);
    replace(channel, JIT_PARENT_MAP, map ? jit_file_hold(map) : NULL);
}

pid_t jit_channel_find_forebear(const struct process *process, struct jit_writer *writer)
{
    struct process parent;
    struct error ignored;

    *writer = (struct jit_writer){.user = process->user};

    /* A daemon's map bears the pid of a process that is long gone. */
    for (int fd = 0; fd < RIGHTS_DESCRIPTORS_SEARCHED; fd++) {
        char link[32];
        char path[PATH_MAX] = "";

        (void)snprintf(link, sizeof link, "fd/%d", fd);
        if (readlinkat(process->folder, link, path, sizeof path - 1) > 0 &&
            fnmatch("*/tmp/perf-[0-9]*.map", path, 0) == 0)
            return (pid_t)strtol(strrchr(path, '-') + 1, NULL, 10);
    }
    if (!process_open(&parent, process->parent, &ignored))
        return 0;

    pid_t pid = process_program(&parent) == process_program(process) ? parent.own_pid : 0;
    writer->started = process_started(&parent);
    process_close(&parent);
    return pid;
}

static bool is_map_there(const struct process *process, pid_t own_pid,
                         const struct jit_writer *writer)
{
    struct stat status;
    char path[40];

    (void)snprintf(path, sizeof path, "/tmp/" PERF_MAP_NAME, own_pid);

    int file = process_open_path(process, path, O_NOFOLLOW);
    bool found = file >= 0 && fstat(file, &status) == 0 &&
                 (jit_writer_owns(writer, &status) || rights_is_writing(process, &status));
    descriptor_close(&file);
    return found;
}

bool jit_channel_has_map(const struct process *process)
{
    struct jit_writer writer = {.user = process->user, .started = process_started(process)};

    if (is_map_there(process, process->own_pid, &writer))
        return true;

    pid_t forebear = process_is_fork(process) ? jit_channel_find_forebear(process, &writer) : 0;
    return forebear && is_map_there(process, forebear, &writer);
}

static void report(uint64_t *reported, uint64_t total, enum loss kind, int64_t time,
                   struct event_batch *losses)
{
    if (total > *reported)
        batch_add(losses,
                  &(struct event){EVENT_LOSS, 0, time, .loss = {kind, total - *reported, time}});
    *reported = total;
}

void jit_channel_poll(struct jit_channel *channel, uint64_t round, int64_t settled,
                      struct event_batch *losses)
{
    for (enum jit_slot slot = 0; slot < JIT_SLOT_COUNT; slot++) {
        if (channel->files[slot])
            jit_file_poll(channel->files[slot], round, settled);
    }

    struct jit_status status = jit_channel_status(channel);
    report(&channel->malformed, status.malformed, LOSS_MAP, settled, losses);
    report(&channel->dropped, status.dropped, LOSS_NAMES, settled, losses);
}

void jit_channel_advance(struct jit_channel *channel, int64_t time)
{
    for (enum jit_slot slot = 0; slot < JIT_SLOT_COUNT; slot++) {
        if (channel->files[slot])
            jit_file_advance(channel->files[slot], time);
    }
}

bool jit_channel_find(const struct jit_channel *channel, uint64_t address, struct jit_code *code)
{
    for (enum jit_slot slot = 0; slot < JIT_SLOT_COUNT; slot++) {
        const struct jit_file *file = channel->files[slot];

        if (file && !jit_file_status(file)->behind && jit_file_find(file, address, code)) {
            code->serial = code->serial * JIT_SLOT_COUNT + slot;
            return true;
        }
    }
    return false;
}

struct jit_status jit_channel_status(const struct jit_channel *channel)
{
    struct jit_status all = {.newest = TIME_EARLIEST};

    for (enum jit_slot slot = 0; slot < JIT_SLOT_COUNT; slot++) {
        const struct jit_status *one =
            channel->files[slot] ? jit_file_status(channel->files[slot]) : NULL;

        if (!one)
            continue;
        all.version += one->version;

        all.malformed += one->malformed;
        all.dropped += one->dropped;
        all.newest = MAX(all.newest, one->newest);
        all.found |= one->found;
        all.behind |= one->behind;
    }
    return all;
}
