/* Targets, transactions and their parts as the messages that replies and recordings share.
 * They borrow their text, and fail only by arena->failed. */
#ifndef PROTO_DESCRIBE_H
#define PROTO_DESCRIBE_H

#include "core/answer.h"
#include "proto/fields.h"
#include "proto/flametap.pb-c.h"

/* A new message of the generated type that ends in `name`, or NULL. */
#define CREATE(arena, name) message_create(arena, &flametap__v1__##name##__descriptor)

Flametap__V1__TimeRange *describe_range(struct arena *arena, struct time_range range);
Flametap__V1__Target *describe_target(struct arena *arena, const struct target_info *info);
Flametap__V1__Thread *describe_thread(struct arena *arena, const struct profile_thread *thread);
Flametap__V1__Transaction *describe_transaction(struct arena *arena,
                                                const struct transaction_info *info);

/* NULL for a zeroed one. */
Flametap__V1__Window *describe_window(struct arena *arena, struct plan_window window);

/* For a message that has a map named `losses`. */
void describe_add_losses(struct arena *arena, ProtobufCMessage *message,
                         const struct losses *losses);

#endif
