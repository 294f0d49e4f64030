/* Writes a precompiled .NET assembly. */
#include "tests/unit/decoders/assembly.h"

#include <string.h>

#include "core/util.h"

/* The one section lies this much further on in memory than in the file. */
#define SHIFT 0x10000

static void put(struct assembly *image, size_t offset, size_t width, const uint32_t *values,
                size_t count)
{
    for (size_t i = 0; i < count * width; i++)
        image->bytes[offset + i] = (uint8_t)(values[i / width] >> 8 * (i % width));
}

#define PUT(image, offset, width, ...)                                                             \
    put(image, offset, width, (const uint32_t[]){__VA_ARGS__},                                     \
        COUNT_OF(((const uint32_t[]){__VA_ARGS__})))

struct assembly assembly_make(void)
{
    static const char strings[] = "\0Lib\0Interop\0Sys\0Plain\0Skipped\0Poll";
    struct assembly image = {"MZ", sizeof image.bytes};

    PUT(&image, 0x3c, 4, 0x40, 0x4550);
    PUT(&image, 0x44, 2, 0xfd1d, 1);
    PUT(&image, 0x54, 2, 240, 0, 0x20b);
    PUT(&image, 0x58 + 112 + 14 * 8, 4, SHIFT + 0x200);
    PUT(&image, 0x58 + 240 + 12, 4, SHIFT + 0x200, 0x400, 0x200);
    PUT(&image, 0x200 + 8, 4, SHIFT + 0x260);
    PUT(&image, 0x200 + 64, 4, SHIFT + 0x400);

    PUT(&image, 0x260, 4, 0x424a5342, 0, 0, 0, 2 << 16, 0x60, 0, '#' | '~' << 8, 0x140, 0);
    memcpy(image.bytes + 0x260 + 40, "#Strings", sizeof "#Strings");
    memcpy(image.bytes + 0x260 + 0x140, strings, sizeof strings);
    PUT(&image, 0x2c0 + 8, 4, 1 << 0x02 | 1 << 0x06 | 1 << 0x1c, 1 << (0x29 - 32), 0, 0, 2, 3, 2,
        1);
    PUT(&image, 0x2c0 + 40, 2, 0, 0, 5, 1, 0, 1, 1, 0, 0, 13, 0, 0, 1, 2, /* types */
        0, 0, 0, 0, 17, 0, 1, 0, 0, 0, 0, 23, 0, 1, 0, 0, 0, 0, 31, 0, 1, /* methods */
        0, 2 << 1 | 1, 23, 1, 0, 3 << 1 | 1, 31, 1,                       /* imports */
        2, 1);                                                            /* nesting */

    PUT(&image, 0x400, 4, 0x525452, 0, 0, 2, 102, SHIFT + 0x440, 24, 103, SHIFT + 0x460, 16);
    PUT(&image, 0x440, 4, SHIFT + 0x500, SHIFT + 0x510, 0, SHIFT + 0x520, SHIFT + 0x550, 0);
    /* Three elements, in a block at 1: left, left, a fork; element 0 alone; element 2 alone. */
    PUT(&image, 0x460, 1, 3 << 2 << 1, 1, 1 << 1, 1 << 1, (3 << 2 | 3) << 1, 0, 0, 2 << 2 << 1,
        1 << 1 << 1);
    return image;
}
