/* The frames and stacks that a client has been sent: its side of proto/dictionary.h. */
#ifndef PROTO_GLOSSARY_H
#define PROTO_GLOSSARY_H

#include "proto/dictionary.h"

/* Zeroed is empty. */
struct glossary {
    struct buffer frames; /* struct frame */
    struct buffer stacks; /* struct profile_stack */
    struct arena arena;
};

void glossary_free(struct glossary *glossary);
bool glossary_learn(struct glossary *glossary, const Flametap__V1__Dictionary *news,
                    struct error *error);

/* Adds the rows of a received profile to `profile`, without their threads. */
bool glossary_read_rows(const struct glossary *glossary, const Flametap__V1__Profile *rows,
                        struct profile *profile, struct error *error);

#endif
