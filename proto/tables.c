/* What pprof and OTLP have in common. */
#include "proto/tables.h"

#include "core/util.h"
#include "proto/fields.h"

void list_free(struct list *list)
{
    table_free(&list->index);
    buffer_free(&list->items);
}

void tables_free(struct tables *tables)
{
    list_free(&tables->strings);
    arena_free(&tables->arena);
}

bool tables_failed(const struct tables *tables)
{
    return tables->failed || tables->arena.failed;
}

/* The position of the item with `key`, plus one; or 0. */
static uint32_t find(const struct list *list, uint64_t key)
{
    return (uint32_t)table_get(&list->index, key);
}

static void *enter(struct tables *tables, struct list *list, uint64_t key, void *item)
{
    if (item && buffer_append(&list->items, &item, sizeof item) &&
        table_put(&list->index, key, list_count(list)))
        return item;
    tables->failed = true;
    return NULL;
}

void *list_add(struct tables *tables, struct list *list, uint64_t key,
               const ProtobufCMessageDescriptor *type)
{
    return enter(tables, list, key, message_create(&tables->arena, type));
}

void *list_add_once(struct tables *tables, struct list *list, uint64_t key,
                    const ProtobufCMessageDescriptor *type, int32_t *position)
{
    uint32_t found = find(list, key);
    void *added = found ? NULL : list_add(tables, list, key, type);

    *position = (int32_t)(found ? found : list_count(list)) - 1;
    return added;
}

void **tables_single(struct tables *tables, const ProtobufCMessageDescriptor *type)
{
    void *message = message_create(&tables->arena, type);

    return message ? arena_copy(&tables->arena, &message, sizeof message) : NULL;
}

static int32_t add_string(struct tables *tables, const char *text, size_t length)
{
    uint64_t key = hash_bytes(text, length, 0);
    uint32_t found = find(&tables->strings, key);

    if (found)
        return (int32_t)found - 1;

    char *copy = enter(tables, &tables->strings, key, arena_alloc(&tables->arena, length + 1));
    if (!copy)
        return 0;
    memcpy(copy, text, length);
    return (int32_t)list_count(&tables->strings) - 1;
}

int32_t tables_string(struct tables *tables, const char *text)
{
    return add_string(tables, text, strlen(text));
}

int32_t tables_function(struct tables *tables, const struct frame *frame)
{
    return add_string(tables, frame->name, frame_function_length(frame));
}

void tables_pack(const struct tables *tables, const ProtobufCMessage *message, struct buffer *out)
{
    out->failed |= tables_failed(tables);

    uint8_t *bytes =
        out->failed ? NULL : buffer_extend(out, protobuf_c_message_get_packed_size(message));
    if (bytes)
        protobuf_c_message_pack(message, bytes);
}

uint64_t tables_narrow_row(const struct profile *profile, enum format_labels labels,
                           struct profile_row *row)
{
    if (labels != LABELS_ALL)
        row->thread = 0;
    if (labels == LABELS_NONE)
        row->link = links_at(profile, row->link)->owner;
    return hash_bytes((uint32_t[]){row->stack, row->thread, row->link}, 3 * sizeof(uint32_t), 0);
}

void labelling_add(struct labelling *labelling, const char *key, const char *text, int64_t number)
{
    if ((text ? !text[0] : !number) || labelling->count == COUNT_OF(labelling->items))
        return;
    for (size_t i = 0; i < labelling->count; i++) {
        if (strcmp(labelling->items[i].key, key) == 0)
            return;
    }
    labelling->items[labelling->count++] = (struct labelled){key, text, number};
}

void labelling_add_tags(struct labelling *labelling, const struct tag *tags, size_t count)
{
    for (size_t i = 0; i < count; i++)
        labelling_add(labelling, tags[i].key, tags[i].value, 0);
}
