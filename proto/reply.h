/* Turns an answer into what a client reads. */
#ifndef PROTO_REPLY_H
#define PROTO_REPLY_H

#include "core/answer.h"
#include "proto/dictionary.h"
#include "proto/format.h"
#include "proto/wire.h"

/* Appends one Reply. Sets out->failed when out of memory. Replies must be sent in the order in
 * which they were written, because each builds on the dictionary. */
void reply_write(struct buffer *out, enum wire_encoding encoding, const char *id,
                 const struct answer *answer, struct dictionary *dictionary);

/* The same for a last answer that is a profile in some format, or the target that a hello made. */
void reply_write_file(struct buffer *out, enum wire_encoding encoding, const char *id,
                      const struct profile *profile, const struct format *format,
                      const struct format_options *options);
void reply_write_welcome(struct buffer *out, enum wire_encoding encoding, const char *id,
                         const struct answer *answer);

/* Appends the answer's targets or transactions as a JSON list, one to a line. */
void reply_write_list(struct buffer *out, const struct answer *answer);

#endif
