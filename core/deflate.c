/* Writes gzip. */
#include "core/deflate.h"

#include <limits.h>
#define ZLIB_CONST
#include <zlib.h>

#define GZIP_WINDOW (15 + 16)
#define MEMORY_LEVEL 8

void deflate_append(struct buffer *out, const void *bytes, size_t size)
{
    z_stream stream = {.next_in = bytes, .avail_in = (uInt)size};

    /* The server's thread waits for this, so speed counts for more than size. */
    if (size > INT_MAX || deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                                       Z_DEFAULT_STRATEGY) != Z_OK) {
        out->failed = true;
        return;
    }
    stream.avail_out = (uInt)deflateBound(&stream, size);
    stream.next_out = buffer_extend(out, stream.avail_out);
    if (stream.next_out && deflate(&stream, Z_FINISH) == Z_STREAM_END)
        out->size -= stream.avail_out;
    else
        out->failed = true;
    (void)deflateEnd(&stream);
}
