/* What pprof and OTLP have in common: tables that hold each thing once, and samples that have
 * labels. Running out of memory shows in tables_failed(). */
#ifndef PROTO_TABLES_H
#define PROTO_TABLES_H

#include <protobuf-c/protobuf-c.h>

#include "core/links.h"
#include "proto/format_options.h"

/* A zeroed list is empty. */
struct list {
    struct table index;
    struct buffer items; /* pointers */
};

/* Zeroed, it is empty. String 0 must be asked for first. */
struct tables {
    struct arena arena;
    struct list strings;
    bool failed;
};

void tables_free(struct tables *tables);
bool tables_failed(const struct tables *tables);
void list_free(struct list *list);

/* Adds an initialised message under `key`, and returns it or NULL. */
void *list_add(struct tables *tables, struct list *list, uint64_t key,
               const ProtobufCMessageDescriptor *type);

/* The same, but NULL too if the list has `key` already. Either way *position is that of the item
 * with `key`, unless the tables have failed. */
void *list_add_once(struct tables *tables, struct list *list, uint64_t key,
                    const ProtobufCMessageDescriptor *type, int32_t *position);

static inline size_t list_count(const struct list *list)
{
    return BUFFER_COUNT(&list->items, void *);
}

static inline void *list_at(const struct list *list, size_t position)
{
    return BUFFER_ITEMS(&list->items, void *)[position];
}

/* Makes the list the repeated `field` of `message`. */
#define LIST_LEND(list, message, field)                                                            \
    ((message).n_##field = list_count(list), (message).field = (void *)(list)->items.data)

/* A list of one initialised message, for a repeated field; or NULL. */
void **tables_single(struct tables *tables, const ProtobufCMessageDescriptor *type);

/* The position of the text among the strings. */
int32_t tables_string(struct tables *tables, const char *text);

/* That of the frame's function: its name without the line. */
int32_t tables_function(struct tables *tables, const struct frame *frame);

/* Appends the packed message, unless the tables have failed. Check out->failed. */
void tables_pack(const struct tables *tables, const ProtobufCMessage *message, struct buffer *out);

/* Rows of the same stack, thread and link become one sample. This clears what `labels` leaves out,
 * but for the target, and returns their key. */
uint64_t tables_narrow_row(const struct profile *profile, enum format_labels labels,
                           struct profile_row *row);

/* The labels of one sample. A number has no text. */
struct labelling {
    struct labelled {
        const char *key;
        const char *text;
        int64_t number;
    } items[2 * QUERY_MAX_TAGS + 8];
    size_t count;
};

/* The first to use a key keeps it. Empty text and the number 0 are left out. */
void labelling_add(struct labelling *labelling, const char *key, const char *text, int64_t number);
void labelling_add_tags(struct labelling *labelling, const struct tag *tags, size_t count);

#endif
