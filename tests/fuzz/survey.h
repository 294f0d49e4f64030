/* Asks a hub what users would, and checks what must hold of every answer, whatever was fed to it.
 */
#ifndef TESTS_FUZZ_SURVEY_H
#define TESTS_FUZZ_SURVEY_H

#include "proto/format.h"
#include "session/hub.h"
#include "tests/fuzz/fuzz.h"

/* It must stay where it is while it is open. */
struct survey {
    struct hub *hub;
    struct answer *answer; /* the latest */
    uint64_t ticket;
};

void survey_open(struct survey *survey, struct hub_limits limits);
void survey_close(struct survey *survey);

/* Steps the hub until it rests. */
void survey_settle(struct survey *survey, int64_t now);

/* The answer, borrowed until the next, or NULL if it is not final yet. */
const struct answer *survey_ask(struct survey *survey, struct command command, int64_t now);

/* Lists targets and transactions, and asks for profiles of a kind and a format that go by `choice`.
 * The sessions have ended by `end`. */
void survey_all(struct survey *survey, int64_t end, uint8_t choice);

/* The same for a saved file of any format, read as `flametap view` does. */
void survey_file(struct cursor file, uint8_t choice);

/* Reads it as `flametap convert` does, which lets history age on the way. */
void survey_sum(struct cursor file);

void check_answer(const struct answer *answer);
void check_json(const struct buffer *text);

#endif
