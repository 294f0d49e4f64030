/* Writes gzip. */
#ifndef CORE_DEFLATE_H
#define CORE_DEFLATE_H

#include "core/buffer.h"

/* Appends `bytes` as one gzip member. Check out->failed. */
void deflate_append(struct buffer *out, const void *bytes, size_t size);

#endif
