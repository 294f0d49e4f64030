/* A little history with something of everything in it, to be asked and to make seeds of. */
#ifndef TESTS_FUZZ_SCENE_H
#define TESTS_FUZZ_SCENE_H

#include "tests/unit/session/rig.h"

#define SCENE_END MS(12)

/* Opens the rig, and turns its clock until all is final. */
void scene_open(struct rig *rig);

/* Its profile for `parameters`, in a format. The caller frees it. */
struct buffer scene_write(const char *format, const char *parameters);

#endif
