/* Writes a small precompiled .NET assembly for tests. */
#ifndef TESTS_UNIT_DECODERS_ASSEMBLY_H
#define TESTS_UNIT_DECODERS_ASSEMBLY_H

#include <stddef.h>
#include <stdint.h>

struct assembly {
    uint8_t bytes[0x600];
    size_t size;
};

/* Lib.Interop has the method Plain. Its nested class Sys has the imports Skipped, which was not
 * compiled, and Poll, whose 0x30 bytes are at 0x520 in the file. */
struct assembly assembly_make(void);

#endif
