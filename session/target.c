/* Who a session is about. */
#include "session/target.h"

#include "core/query.h"
#include "core/text.h"

void target_free(struct target *target)
{
    buffer_free(&target->labels);
    arena_free(&target->text);
}

void target_add_label(struct target *target, const char *key, const char *value)
{
    char clean_key[QUERY_MAX_TEXT];
    char clean_value[QUERY_MAX_TEXT];

    if (!text_clean(clean_key, sizeof clean_key, key, strlen(key)) ||
        !text_clean(clean_value, sizeof clean_value, value, strlen(value)) ||
        tags_find(&target->labels, clean_key) ||
        BUFFER_COUNT(&target->labels, struct tag) == QUERY_MAX_TAGS)
        return;

    struct tag label = {arena_text(&target->text, clean_key),
                        arena_text(&target->text, clean_value)};
    BUFFER_PUSH(&target->labels, label);
}

void target_add_labels(struct target *target, const struct buffer *labels)
{
    for (size_t i = 0; i < BUFFER_COUNT(labels, struct tag); i++)
        target_add_label(target, BUFFER_ITEMS(labels, struct tag)[i].key,
                         BUFFER_ITEMS(labels, struct tag)[i].value);
}

void target_take_labels(struct target *target, const struct buffer *labels)
{
    for (size_t i = 0; i < BUFFER_COUNT(&target->labels, struct tag); i++) {
        struct tag *label = &BUFFER_ITEMS(&target->labels, struct tag)[i];
        const char *value = tags_find(labels, label->key);

        if (value && strcmp(value, label->value) != 0 && target->text.bytes <= TARGET_MAX_TEXT)
            label->value = arena_text(&target->text, value);
    }
    target_add_labels(target, labels);
}
