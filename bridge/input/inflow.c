/* A file's bytes, through three layers: gzip, LZ4, and the encoding of text. Each passes on as it
 * is what does not begin with its mark. */
#include "bridge/input/inflow.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <inttypes.h>
#include <lz4frame.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "bridge/commands/progress.h"
#include "core/heap.h"
#include "core/util.h"

/* Twice zlib's buffer or more is read without a copy, and this much stays in a core's cache. */
#define BLOCK (256 * KIB)
#define ZLIB_BUFFER (64 * KIB)

#define LZ4_MAGIC "\x04\x22\x4d\x18"
#define REPLACEMENT "\xef\xbf\xbd"
#define COMPRESS_AGAIN "; copy or compress it again"

struct inflow {
    const char *name;
    int fd;
    off_t size; /* 0 if unknown */
    gzFile file;
    struct error error; /* the first */
    struct progress_line progress;
    double total;
    uint64_t unpacked_bytes;
    uint64_t most_unpacked;

    bool knows_packing;
    LZ4F_dctx *lz4;
    struct buffer packed;
    size_t unpacked; /* so much of `packed` */
    bool within_frame;

    bool knows_encoding;
    size_t unit; /* bytes in a code unit, if `decoder` is open */
    iconv_t decoder;
    struct buffer encoded;
};

struct inflow *inflow_open(const char *path, uint64_t most_unpacked, struct error *error)
{
    bool piped = strcmp(path, "-") == 0;
    const char *name = piped ? "standard input" : path;
    int fd = piped ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    struct inflow *inflow = NULL;
    struct stat status;

    if (fd < 0 || fstat(fd, &status) != 0) {
        error_set(error, ERROR_FAILED, "cannot read %s: %s; check the path", name, strerror(errno));
    } else if (S_ISDIR(status.st_mode) || isatty(fd)) {
        error_set(error, ERROR_FAILED, "cannot read %s: it is a %s; give a file", name,
                  S_ISDIR(status.st_mode) ? "folder" : "terminal");
    } else if ((inflow = heap_calloc(1, sizeof *inflow)) && (inflow->file = gzdopen(fd, "rb"))) {
        (void)gzbuffer(inflow->file, ZLIB_BUFFER);
        inflow->name = name;
        inflow->most_unpacked = most_unpacked ? most_unpacked : UINT64_MAX;
        inflow->fd = fd;
        inflow->size = S_ISREG(status.st_mode) ? status.st_size : 0;
        inflow->progress = progress_begin();
        return inflow;
    } else {
        error_no_memory(error);
    }
    free(inflow);
    if (fd >= 0)
        (void)close(fd);
    return NULL;
}

static void close_layers(struct inflow *inflow)
{
    (void)LZ4F_freeDecompressionContext(inflow->lz4);
    if (inflow->unit)
        (void)iconv_close(inflow->decoder);
    buffer_free(&inflow->packed);
    buffer_free(&inflow->encoded);
}

void inflow_close(struct inflow *inflow)
{
    if (!inflow)
        return;
    (void)gzclose(inflow->file);
    close_layers(inflow);
    free(inflow);
}

bool inflow_can_rewind(const struct inflow *inflow)
{
    return inflow->size > 0;
}

void inflow_rewind(struct inflow *inflow)
{
    close_layers(inflow);
    *inflow = (struct inflow){.name = inflow->name,
                              .fd = inflow->fd,
                              .size = inflow->size,
                              .file = inflow->file,
                              .error = inflow->error,
                              .progress = progress_begin(),
                              .most_unpacked = inflow->most_unpacked};
    if (gzrewind(inflow->file) != 0 && !inflow->error.code)
        error_set(&inflow->error, ERROR_FAILED, "%s", strerror(errno));
}

const char *inflow_name(const struct inflow *inflow)
{
    return inflow->name;
}

int inflow_descriptor(const struct inflow *inflow)
{
    return inflow->fd;
}

static bool reserve(struct inflow *inflow, struct buffer *bytes, size_t size)
{
    return buffer_reserve(bytes, size) || error_no_memory(&inflow->error);
}

/* Both layers count, so that neither can be made to work without end behind the other. */
static bool count_unpacked(struct inflow *inflow, size_t size)
{
    inflow->unpacked_bytes += size;
    return inflow->unpacked_bytes <= inflow->most_unpacked ||
           error_set(&inflow->error, ERROR_LIMIT,
                     "it unpacks to more than %" PRIu64 " bytes; raise --max-unpacked",
                     inflow->most_unpacked);
}

static bool read_gzip(struct inflow *inflow, struct buffer *bytes)
{
    if (inflow->error.code || !reserve(inflow, bytes, BLOCK))
        return false;

    int size = gzread(inflow->file, bytes->data + bytes->size, BLOCK);
    int cause = errno;
    int problem = Z_OK;
    if (size > 0) {
        if (!gzdirect(inflow->file) && !count_unpacked(inflow, (size_t)size))
            return false;
        bytes->size += (size_t)size;
        return true;
    }
    (void)gzerror(inflow->file, &problem);
    if (problem == Z_ERRNO)
        error_set(&inflow->error, ERROR_FAILED, "%s", strerror(cause));
    else if (problem != Z_OK)
        error_set(&inflow->error, ERROR_INVALID, "its gzip data is %s" COMPRESS_AGAIN,
                  problem == Z_BUF_ERROR ? "cut short" : "damaged");
    return false;
}

static bool has_mark(const struct buffer *bytes, size_t start, const char *mark, size_t size)
{
    return bytes->size - start >= size && memcmp(bytes->data + start, mark, size) == 0;
}

/* Gives what was read from `start` on to a layer, as its input. */
static void hand_over(struct inflow *inflow, struct buffer *bytes, size_t start, struct buffer *to)
{
    if (!buffer_append(to, bytes->data + start, bytes->size - start))
        error_no_memory(&inflow->error);
    bytes->size = start;
}

static bool unpack(struct inflow *inflow, struct buffer *bytes)
{
    struct buffer *packed = &inflow->packed;
    size_t start = bytes->size;

    while (bytes->size - start < BLOCK && !inflow->error.code && reserve(inflow, bytes, BLOCK)) {
        size_t room = BLOCK;
        size_t taken = packed->size - inflow->unpacked;
        size_t wanted = LZ4F_decompress(inflow->lz4, bytes->data + bytes->size, &room,
                                        packed->data + inflow->unpacked, &taken, NULL);

        if (LZ4F_isError(wanted)) {
            error_set(&inflow->error, ERROR_INVALID, "its LZ4 data is damaged" COMPRESS_AGAIN);
        } else if (room || taken) {
            bytes->size += count_unpacked(inflow, room) ? room : 0;
            inflow->unpacked += taken;
            inflow->within_frame = wanted > 0;
        } else {
            packed->size = inflow->unpacked = 0;
            if (read_gzip(inflow, packed))
                continue;
            if (inflow->within_frame && !inflow->error.code)
                error_set(&inflow->error, ERROR_INVALID,
                          "its LZ4 data is cut short" COMPRESS_AGAIN);
            break;
        }
    }
    return bytes->size > start;
}

static bool read_lz4(struct inflow *inflow, struct buffer *bytes)
{
    size_t start = bytes->size;

    if (inflow->lz4)
        return unpack(inflow, bytes);

    bool more = read_gzip(inflow, bytes);
    bool is_packed = !inflow->knows_packing && has_mark(bytes, start, LZ4_MAGIC, 4);
    inflow->knows_packing = true;
    if (!is_packed)
        return more;
    hand_over(inflow, bytes, start, &inflow->packed);
    if (LZ4F_isError(LZ4F_createDecompressionContext(&inflow->lz4, LZ4F_VERSION)))
        return error_no_memory(&inflow->error);
    return unpack(inflow, bytes);
}

/* Leaves the start of a character that is not whole yet in `encoded`. */
static bool decode(struct inflow *inflow, struct buffer *bytes)
{
    char *from = (char *)inflow->encoded.data;
    size_t left = inflow->encoded.size;
    size_t room = 2 * left;

    if (!reserve(inflow, bytes, room))
        return false;

    char *to = (char *)bytes->data + bytes->size;
    while (iconv(inflow->decoder, &from, &left, &to, &room) == (size_t)-1 && errno == EILSEQ) {
        to = mempcpy(to, REPLACEMENT, strlen(REPLACEMENT));
        room -= strlen(REPLACEMENT);
        from += inflow->unit;
        left -= inflow->unit;
    }
    bytes->size = (size_t)((uint8_t *)to - bytes->data);
    buffer_consume(&inflow->encoded, inflow->encoded.size - left);
    return true;
}

static bool read_text(struct inflow *inflow, struct buffer *bytes)
{
    static const struct {
        const char *mark;
        size_t unit;
        const char *name;
    } encodings[] = {{"\xff\xfe\0\0", 4, "UTF-32LE"},
                     {"\0\0\xfe\xff", 4, "UTF-32BE"},
                     {"\xff\xfe", 2, "UTF-16LE"},
                     {"\xfe\xff", 2, "UTF-16BE"}};
    size_t start = bytes->size;

    if (inflow->unit)
        return read_lz4(inflow, &inflow->encoded) && decode(inflow, bytes);

    bool more = read_lz4(inflow, bytes);
    for (size_t i = 0; !inflow->knows_encoding && i < COUNT_OF(encodings); i++) {
        if (!has_mark(bytes, start, encodings[i].mark, encodings[i].unit))
            continue;
        hand_over(inflow, bytes, start, &inflow->encoded);
        inflow->decoder = iconv_open("UTF-8", encodings[i].name);
        if ((intptr_t)inflow->decoder == -1)
            return error_set(&inflow->error, ERROR_FAILED,
                             "this system cannot convert %s; save it as UTF-8", encodings[i].name);
        inflow->unit = encodings[i].unit;
        return decode(inflow, bytes);
    }
    inflow->knows_encoding = true;
    return more;
}

bool inflow_read(struct inflow *inflow, struct buffer *bytes)
{
    size_t start = bytes->size;
    bool more = read_text(inflow, bytes);

    inflow->total += (double)(bytes->size - start);
    if (inflow->size)
        progress_show(&inflow->progress, "reading the trace: %.0f%%",
                      100 * (double)gzoffset(inflow->file) / (double)inflow->size);
    else
        progress_show(&inflow->progress, "reading the trace: %.0f MB", inflow->total / 1e6);
    return more;
}

bool inflow_check(struct inflow *inflow, struct error *error)
{
    progress_end(&inflow->progress);
    if (inflow->error.code)
        *error = inflow->error;
    return !inflow->error.code;
}

bool inflow_read_file(const char *path, size_t most, struct buffer *bytes, struct error *error)
{
    struct inflow *inflow = inflow_open(path, most, error);

    if (!inflow)
        return error_set(error, ERROR_INVALID, "%s", error->text);
    while (bytes->size <= most && inflow_read(inflow, bytes))
        continue;

    bool whole =
        inflow_check(inflow, error) &&
        (bytes->size <= most || error_set(error, ERROR_INVALID, "it is over %zu MB", most / MIB));
    inflow_close(inflow);
    return whole || error_set(error, error->code, "cannot read %s: %s", path, error->text);
}

bool inflow_is_irregular(const char *path)
{
    struct stat status;

    return strcmp(path, "-") == 0 || (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}
