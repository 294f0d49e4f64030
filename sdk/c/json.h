/* As much JSON as it takes to write a request and to pick fields out of a reply. */
#ifndef SDK_JSON_H
#define SDK_JSON_H

#include <stdbool.h>
#include <stddef.h>

/* The most bytes in a request. */
#define REQUEST_LIMIT (64 * 1024)

/* A request behind its length prefix. It starts zeroed, and its owner frees `data`. */
struct message {
    char *data;
    size_t size;
    int error; /* sticky: -ENOMEM, or -EINVAL past the limit */
};

/* These write a member of the innermost open object, or with a NULL key a bare value. */
void json_open(struct message *message, const char *key, char bracket);
void json_close(struct message *message, char bracket);

/* These leave the member out if the value is NULL. */
void json_put_text(struct message *message, const char *key, const char *value);
void json_put_pairs(struct message *message, const char *key, const char *const *pairs);

/* To read, a value is a pointer to its first byte in a text that ends with a NUL. What is absent,
 * malformed or of another type gives NULL or false, and so does a value that is NULL. */
const char *json_member(const char *object, const char *key);
const char *json_first(const char *array);
const char *json_next(const char *element);
bool json_is_true(const char *value);

/* Gives as much of a string as fits, and a NUL. `to` may be the text that holds it. */
bool json_text(const char *value, char *to, size_t room);

#endif
