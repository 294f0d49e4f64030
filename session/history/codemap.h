/* The code map: which code was at an address at a time.
 *
 * It keeps facts (loaded, present, unloaded), not a current state, so they may arrive in any
 * order, from several sources, and after the samples that need them. */
#ifndef SESSION_HISTORY_CODEMAP_H
#define SESSION_HISTORY_CODEMAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/event.h"
#include "core/profile.h"

struct codemap;

/* `limit` is in bytes. */
struct codemap *codemap_create(size_t limit);
void codemap_destroy(struct codemap *map);
size_t codemap_bytes(const struct codemap *map);

/* Each is false if it did not fit. */
bool codemap_add_code(struct codemap *map, int64_t time, const struct event_code *code);
bool codemap_add_module(struct codemap *map, const struct event_module *module);
bool codemap_add_mapping(struct codemap *map, const struct event_mapping *mapping);

bool codemap_is_mapped(const struct codemap *map, uint64_t address);

/* Names `address` as it was at `time`. The frame's text is borrowed until the map next changes. */
enum code_role codemap_name(struct codemap *map, uint64_t address, int64_t time,
                            struct frame *frame);

/* Whether any code has had ROLE_REPLACEMENT. */
bool codemap_has_replacements(const struct codemap *map);

/* The source line of `address` at `time`, if its code came with lines. Borrowed like a name. */
struct place codemap_line(struct codemap *map, uint64_t address, int64_t time);

/* The role of a stack, leaf first: that of its first frame that is no safe point, or
 * ROLE_SAFEPOINT if that one is plain and safe points came before it. */
enum code_role codemap_leaf_role(struct codemap *map, const uint64_t *frames, uint32_t depth,
                                 int64_t time);

/* The time at which any address last lost its code, at or before `time`. Equal addresses with an
 * equal generation have equal names. */
int64_t codemap_generation(struct codemap *map, int64_t time);

/* Frees the code that was gone by `horizon`. */
void codemap_prune(struct codemap *map, int64_t horizon);

#endif
