/* The files that a process has mapped as code. */
#include "session/system/mappings.h"

#include <fcntl.h>
#include <unistd.h>

#include "core/util.h"
#include "decoders/readytorun.h"
#include "session/system/descriptors.h"
#include "session/system/regions.h"

#define MAX_BATCH (8 * MIB)

struct reading {
    const struct process *process;
    const struct table *reported;
    struct table present;
    struct event_batch *batch;
};

/* An assembly is read in many small pieces that lie close together. */
struct cached_file {
    int fd;
    uint64_t start;
    size_t size;
    uint8_t bytes[2 * KIB];
};

static size_t read_cached(void *context, uint64_t offset, void *bytes, size_t size)
{
    struct cached_file *file = context;

    if (offset < file->start || offset + size > file->start + file->size) {
        ssize_t got = pread(file->fd, file->bytes, sizeof file->bytes, (off_t)offset);

        file->start = offset;
        file->size = (size_t)MAX(got, 0);
    }
    size = MIN(size, file->size - (size_t)(offset - file->start));
    memcpy(bytes, file->bytes + (offset - file->start), size);
    return size;
}

static void add_code(void *context, const struct event *event)
{
    if (batch_bytes(context) <= MAX_BATCH)
        batch_add(context, event);
}

static void report(const struct process *process, const struct region *region,
                   struct event_batch *batch)
{
    char name[QUERY_MAX_TEXT];
    struct event event = {EVENT_MAPPING, 0, clock_now(),
                          .mapping = {region->start, region->size, name}};

    region_write_name(region, name, sizeof name);
    batch_add(batch, &event);
    if (!strrchr(name, '.') || strcmp(strrchr(name, '.'), ".dll") != 0)
        return;

    int root = process_open_path(process, "/", O_DIRECTORY);
    struct cached_file assembly = {.fd = region_open(region, process, root)};
    if (assembly.fd >= 0)
        readytorun_find_stubs((struct pe_file){read_cached, &assembly}, &event.mapping,
                              region->offset, event.time, (struct event_sink){add_code, batch});
    descriptor_close(&assembly.fd);
    descriptor_close(&root);
}

static void take_region(void *context, const struct region *region)
{
    struct reading *reading = context;
    uint64_t key = hash_bytes(region, offsetof(struct region, path), 0);

    if (region_is_file(region) && table_put(&reading->present, key, 1) &&
        !table_get(reading->reported, key))
        report(reading->process, region, reading->batch);
}

void mappings_read(const struct process *process, struct table *reported, struct event_batch *batch)
{
    struct reading reading = {process, reported, .batch = batch};

    (void)regions_read(process, take_region, &reading);
    table_free(reported);
    *reported = reading.present;
}
