/* Follows a perf map or a jitdump.
 *
 * The open descriptor keeps the inode's number from being used again. */
#include "session/names/jit_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/heap.h"
#include "core/util.h"
#include "session/names/live_code.h"
#include "session/system/descriptors.h"
#include "session/system/paths.h"
#include "session/system/process.h"

#define LEAST_PRUNED 4096 /* entries */
#define DEFAULT_RATION (1024 * MIB)

/* A last line with no line feed is taken as it is after this long. */
#define UNFINISHED_PATIENCE SECOND

/* What the reading under way has shown. */
struct findings {
    uint64_t malformed;
    bool touched;   /* the last poll saw a new time and the same size */
    bool suspect;   /* and the size did not follow, so it may have been rewritten */
    bool replacing; /* code from an earlier reading has yet to be swept */
    bool complete;  /* it has reached an end that looks like the writer's */
};

struct jit_file {
    struct jit_status status;
    struct live_code live;
    size_t mapped; /* of that, when it was last pruned */
    struct jit_reading reading;
    struct jit_ration ration;
    struct findings findings;
    int64_t rested; /* when it may next be read again on suspicion */
    struct jit_writer writer;
    enum jit_format format;
    int folder;
    int fd;
    struct stat seen;    /* the open file, at the last poll */
    struct stat denied;  /* a file that we were not allowed to open */
    struct stat alien;   /* one that was not the writer's */
    int64_t wall_offset; /* as it was when `writer` was made */
    bool superseded;     /* its name has passed to another process */
    bool rewind;
    bool undated; /* the next reading is to take effect at once */
    struct write_watch *watch;
    int watched;     /* the open map's handle, or 0 */
    int64_t written; /* when the lines being read were, or TIME_EARLIEST */
    int64_t now;
    int64_t settled;
    uint64_t round;
    uint64_t key;
    size_t references;
    char name[];
};

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_dev == b->st_dev;
}

static void take_event(void *context, const struct event *event)
{
    struct jit_file *file = context;

    int64_t time = file->written;

    if (event->type == EVENT_LOSS) {
        file->findings.malformed += event->loss.count;
        return;
    }
    /* A record from the future is on some other clock. */
    if (event->time != TIME_EARLIEST / 2 &&
        event->time - file->writer.clock_lead < file->now + SECOND) {
        time = event->time - file->writer.clock_lead;
        file->status.newest = MAX(file->status.newest, time);
    }
    if (time <= file->settled)
        live_code_apply(&file->live, &event->code, time);
    else
        live_code_defer(&file->live, &event->code, time);
}

/* False when out of memory, and then the next poll tries again. */
static bool begin_reading(struct jit_file *file)
{
    file->findings = (struct findings){0};
    file->rewind =
        !jit_reading_begin(&file->reading, file->format, (struct event_sink){take_event, file});
    if (file->rewind)
        return false;
    live_code_doubt(&file->live);
    file->findings.replacing = file->status.readings++ > 0;
    return true;
}

bool jit_writer_owns(const struct jit_writer *writer, const struct stat *status)
{
    if (!S_ISREG(status->st_mode))
        return false;
    if (status->st_ino == writer->held_inode && status->st_dev == writer->held_device)
        return true;
    return (status->st_uid == writer->user ||
            (status->st_uid == 0 && (status->st_mode & S_IROTH))) &&
           clock_of_file(status->st_mtim) + FILE_CLOCK_LAG >= writer->started;
}

static bool is_unchanged(const struct stat *now, const struct stat *before)
{
    return is_same_file(now, before) &&
           clock_of_file(now->st_ctim) == clock_of_file(before->st_ctim);
}

/* Once the wall clock has been set back, a new file may seem older than its writer. */
static bool is_writers(struct jit_file *file, const struct stat *status)
{
    struct jit_writer writer = file->writer;

    if (!is_unchanged(status, &file->alien))
        writer.started += MIN(clock_wall_offset() - file->wall_offset, 0);
    if (jit_writer_owns(&writer, status))
        return true;
    file->alien = *status;
    return false;
}

static bool has_heir(const struct jit_writer *writer)
{
    int64_t now = clock_now();
    struct process process;
    struct error ignored;

    if (!writer->pid || !process_open(&process, writer->pid, &ignored))
        return false;

    bool is_later = now - process_age(&process) > writer->known;
    process_close(&process);
    return is_later;
}

/* Turns to the file that now has our name, which `status` describes, if we may. */
static bool open_named(struct jit_file *file, struct stat *status)
{
    if (!is_writers(file, status) || is_unchanged(status, &file->denied))
        return false;

    int handle = openat(file->folder, file->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    int fd = path_open_plain(handle, status);
    if (fd < 0 && errno == EACCES)
        file->denied = *status;
    if (fd < 0 || !is_writers(file, status)) {
        descriptor_close(&fd);
        return false;
    }
    write_watch_remove(file->watch, file->watched);
    descriptor_close(&file->fd);
    file->fd = fd;
    file->watched = file->format == JIT_MAP ? write_watch_add(file->watch, fd) : 0;
    file->undated |= !file->status.found;
    file->rewind = true;
    file->status.found = true;
    return true;
}

/* Describes the file to read. One that has lost its name is followed until another takes it,
 * because its writer may still have it open. */
static bool look(struct jit_file *file, struct stat *status)
{
    if (path_peek(file->folder, file->name, status) &&
        !(file->fd >= 0 && is_same_file(status, &file->seen)) && open_named(file, status))
        return true;
    return file->fd >= 0 && fstat(file->fd, status) == 0;
}

/* False if the bytes last read are no longer there. */
static bool read_on(struct jit_file *file, off_t goal)
{
    bool intact = jit_reading_go_on(&file->reading, file->fd, &file->seen, goal, &file->ration);

    file->status.behind = file->reading.behind;
    return intact;
}

/* Reads on as read_on() does, and gives each part of a map the time at which it was written. */
static bool read_dated(struct jit_file *file, off_t size, const struct buffer *stamps)
{
    for (size_t i = 0; i < BUFFER_COUNT(stamps, struct write_stamp); i++) {
        const struct write_stamp *stamp = &BUFFER_ITEMS(stamps, struct write_stamp)[i];

        if (stamp->size <= file->reading.offset)
            continue;
        file->written = stamp->since;
        if (stamp->size >= size)
            break;
        if (!read_on(file, stamp->size))
            return false;
    }
    return read_on(file, size);
}

static void finish_line(struct jit_file *file)
{
    if (file->now + clock_wall_offset() - clock_of_file(file->seen.st_mtim) > UNFINISHED_PATIENCE)
        jit_reading_finish_line(&file->reading);
}

static void follow(struct jit_file *file, const struct stat *status)
{
    struct jit_reading *reading = &file->reading;
    struct findings *findings = &file->findings;
    bool same_size = status->st_size == file->seen.st_size;
    bool same_time = clock_of_file(status->st_mtim) == clock_of_file(file->seen.st_mtim);
    struct buffer stamps = {0};

    /* An append sets the time before the size, so a new time alone hints at a rewrite only if the
     * size has not followed by the next poll. */
    findings->suspect |= findings->touched && same_size;
    if (findings->suspect && file->now >= file->rested) {
        file->rested = file->now + jit_reading_rest(reading, &file->ration);
        file->rewind = true;
    }
    file->rewind |= status->st_size < file->seen.st_size;
    findings->touched = same_size && !same_time;
    file->seen = *status;
    if (!file->rewind && same_size && same_time && reading->offset == status->st_size) {
        findings->complete = true;
        finish_line(file);
        return;
    }
    write_watch_take(file->watch, file->watched, &stamps);
    if (file->undated)
        buffer_free(&stamps);
    file->superseded = !reading->offset && has_heir(&file->writer);
    if (!file->superseded && (file->rewind || !read_dated(file, status->st_size, &stamps))) {
        file->superseded = has_heir(&file->writer);
        file->written =
            stamps.size ? BUFFER_ITEMS(&stamps, struct write_stamp)->since : TIME_EARLIEST;
        if (!file->superseded && begin_reading(file))
            file->rewind = !read_on(file, status->st_size);
    }
    buffer_free(&stamps);
    file->undated = false;
    findings->complete =
        !file->rewind && reading->offset == status->st_size && jit_reading_is_at_clean_end(reading);
    if (!file->status.behind)
        finish_line(file);
}

void jit_file_advance(struct jit_file *file, int64_t time)
{
    struct findings *findings = &file->findings;

    live_code_advance(&file->live, time);
    /* What a reading passed over may be the very code that it did not repeat. */
    if (findings->replacing && findings->complete && !file->reading.partial &&
        !live_code_is_waiting(&file->live)) {
        live_code_sweep(&file->live);
        findings->replacing = false;
    }
    file->status.version = file->live.version;
    file->status.dropped = file->live.dropped + file->ration.forgone;
}

void jit_file_poll(struct jit_file *file, uint64_t round, int64_t settled)
{
    struct stat status;

    if (round && round == file->round)
        return;
    file->round = round;
    file->settled = settled;
    file->now = clock_now();
    file->written = TIME_EARLIEST;
    jit_ration_fill(&file->ration, file->now, file->status.behind);
    file->status.behind = false;

    if (!file->superseded && look(file, &status))
        follow(file, &status);
    file->status.malformed = MAX(file->status.malformed, file->findings.malformed);
    jit_file_advance(file, settled);
}

void jit_file_rewind(struct jit_file *file)
{
    file->rewind = file->undated = true;
}

bool jit_file_wants_pruning(const struct jit_file *file)
{
    return file->references == 1 && !file->status.behind &&
           file->live.ranges.count > file->mapped + file->mapped / 4 + LEAST_PRUNED;
}

void jit_file_prune(struct jit_file *file, const struct ranges *usable)
{
    file->mapped = live_code_prune(&file->live, usable);
    file->status.version = file->live.version;
}

bool jit_file_find(const struct jit_file *file, uint64_t address, struct jit_code *code)
{
    bool found = live_code_find(&file->live, address, code);

    /* A line is dated by when it was written, which may be long after its code began to run. */
    if (found && file->format == JIT_MAP)
        code->loaded = TIME_EARLIEST;
    return found;
}

const struct jit_status *jit_file_status(const struct jit_file *file)
{
    return &file->status;
}

static void destroy(struct jit_file *file)
{
    jit_reading_end(&file->reading);
    live_code_free(&file->live);
    write_watch_remove(file->watch, file->watched);
    descriptor_close(&file->fd);
    descriptor_close(&file->folder);
    free(file);
}

/* A pool's file may be older than the worker that asks first. */
static void add_writer(struct jit_file *file, const struct jit_writer *writer)
{
    file->writer.started = MIN(file->writer.started, writer->started);
    if (writer->held_inode) {
        file->writer.held_device = writer->held_device;
        file->writer.held_inode = writer->held_inode;
    }
}

struct jit_file *jit_files_get(struct jit_files *files, enum jit_format format, int folder,
                               const char *name, const struct jit_writer *writer)
{
    struct stat status;

    if (fstat(folder, &status) != 0)
        return NULL;

    uint64_t place[] = {status.st_dev, status.st_ino, format, writer->user};
    uint64_t key = hash_text(name, hash_bytes(place, sizeof place, 0));
    struct jit_file *file = table_get_pointer(&files->by_name, key);
    if (file && !file->superseded && !has_heir(&file->writer)) {
        add_writer(file, writer);
        return jit_file_hold(file);
    }

    size_t name_size = strlen(name) + 1;
    file = heap_malloc(sizeof *file + name_size);
    if (!file)
        return NULL;
    *file = (struct jit_file){.status.newest = TIME_EARLIEST,
                              .ration.most = files->ration ? files->ration : DEFAULT_RATION,
                              .writer = *writer,
                              .wall_offset = clock_wall_offset(),
                              .format = format,
                              .watch = files->watch,
                              .folder = descriptor_copy(folder),
                              .fd = -1,
                              .key = key,
                              .references = 1};
    memcpy(file->name, name, name_size);
    if (file->folder < 0 || !table_put_pointer(&files->by_name, key, file)) {
        destroy(file);
        return NULL;
    }
    return file;
}

struct jit_file *jit_file_hold(struct jit_file *file)
{
    file->references++;
    return file;
}

void jit_files_put(struct jit_files *files, struct jit_file *file)
{
    if (!file || --file->references)
        return;
    if (table_get_pointer(&files->by_name, file->key) == file)
        table_remove(&files->by_name, file->key);
    destroy(file);
}

void jit_files_free(struct jit_files *files)
{
    table_free(&files->by_name);
}
