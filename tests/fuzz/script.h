/* Scripts: inputs that are a list of steps, in the wire form of protobuf.
 *
 * Almost every change to a format with nested sizes or checksums is refused at its first check. So
 * a part may take a script and work those out itself, and the mutator keeps a script's own sizes
 * right, and those of any protobuf. */
#ifndef TESTS_FUZZ_SCRIPT_H
#define TESTS_FUZZ_SCRIPT_H

#include "tests/fuzz/fuzz.h"

/* It has a value or bytes. */
struct step {
    uint64_t verb;
    uint64_t value;
    struct cursor bytes;
    unsigned wire_type;
};

/* False at the end, and at what is no step. */
bool script_next(struct cursor *script, struct step *step);

void script_add(struct buffer *script, uint64_t verb, const void *bytes, size_t size);
void script_add_value(struct buffer *script, uint64_t verb, uint64_t value);

/* Changes, repeats, moves or removes one step, or one within it. Returns the new size. */
size_t script_mutate(uint8_t *bytes, size_t size, size_t most, unsigned seed);

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t most);

#endif
