/* Who a session is about. A target need not be live or local. */
#ifndef SESSION_TARGET_H
#define SESSION_TARGET_H

#include "core/arena.h"
#include "core/buffer.h"
#include "core/counted.h"
#include "core/event.h"
#include "core/util.h"

#define NO_SAMPLER "none"
#define TARGET_MAX_TEXT (64 * KIB) /* past this, what a target says of itself changes no more */

/* It owns its text, and may be moved by assignment. */
struct target {
    /* These four tell it from every other process. */
    const char *host;
    uint32_t pid;
    int64_t started; /* nanoseconds since the Unix epoch, or 0 if unknown */
    uint32_t execs;

    uint64_t owner; /* its user's id plus one, or 0 if it is not a process of this machine */
    const char *runtime;
    const char *sampler;
    const char *hint;       /* what the user could do for a better profile; NULL or "" if nothing */
    struct buffer labels;   /* struct tag; "service" is one of them */
    int64_t clock_lead;     /* how far its clock is ahead of ours */
    struct counted counted; /* set only for an imported file */
    struct arena text;
};

void target_free(struct target *target);

/* Cleans and copies both. A label that is there already wins. */
void target_add_label(struct target *target, const char *key, const char *value);
void target_add_labels(struct target *target, const struct buffer *labels);

/* The same for clean labels that win over those that are there. */
void target_take_labels(struct target *target, const struct buffer *labels);

#endif
