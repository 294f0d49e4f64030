/* Windows and coverage as parts of a reply. These fail only by arena->failed. */
#ifndef PROTO_COVERAGE_H
#define PROTO_COVERAGE_H

#include "core/answer.h"
#include "proto/flametap.pb-c.h"

/* NULL for a zeroed one. */
Flametap__V1__Window *coverage_make_window(struct arena *arena, struct plan_window window);

void coverage_fill_target(struct arena *arena, Flametap__V1__Target *message,
                          const struct target_info *info);

/* The message has its timeline already, if it is to have one. */
void coverage_fill_profile(struct arena *arena, Flametap__V1__Profile *message,
                           const struct profile *profile);

#endif
