/* Decodes a jitdump of either byte order into events (core/event.h).
 *
 * A load or a move gives an EVENT_CODE, and a load carries the source lines and the unwind table
 * announced before it. A malformed record gives an EVENT_LOSS of one LOSS_MAP. So does a wrong file
 * header or an impossible record size, after which nothing more is decoded. Times are on the
 * writer's clock; if that is a processor's counter, every event's time is TIME_EARLIEST / 2.
 *
 * The events are the same however the bytes are split. One thread at a time may use a decoder. */
#ifndef DECODERS_JITDUMP_H
#define DECODERS_JITDUMP_H

#include "core/event.h"

struct jitdump;

/* NULL when out of memory. */
struct jitdump *jitdump_create(struct event_sink sink);

/* `decoder` may be NULL. */
void jitdump_destroy(struct jitdump *decoder);

/* Emits every event that these bytes complete. A load is complete with its name: the machine code
 * after it is passed over. False once the decoding has ended. */
bool jitdump_feed(struct jitdump *decoder, const uint8_t *bytes, size_t size);

/* Whether the bytes so far end within a record. */
bool jitdump_is_waiting(const struct jitdump *decoder);

#endif
