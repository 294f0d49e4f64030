/* What the owner of history sends back for a command. */
#include "core/answer.h"

#include <stdlib.h>

#include "core/heap.h"
#include "core/recording.h"

struct answer *answer_create(uint64_t ticket)
{
    struct answer *answer = heap_insist(sizeof *answer);

    answer->ticket = ticket;
    return answer;
}

static void empty(struct answer *answer)
{
    profile_destroy(answer->profile);
    answer->profile = NULL;
    buffer_free(&answer->transactions);
    buffer_free(&answer->targets);
    arena_free(&answer->arena);
}

void answer_destroy(struct answer *answer)
{
    if (answer)
        empty(answer);
    free(answer);
}

size_t answer_bytes(const struct answer *answer)
{
    const struct profile *profile = answer->profile;

    return sizeof *answer + (profile ? profile_bytes(profile) : 0) +
           (profile && profile->recording ? recording_bytes(profile->recording) : 0) +
           answer->transactions.capacity + answer->targets.capacity + answer->arena.bytes;
}

void answer_fail(struct answer *answer, const struct error *error)
{
    empty(answer);
    answer->last = true;
    answer->update = false;
    answer->failure = error->code;
    answer->message = arena_text(&answer->arena, error->text);
}

bool answer_is_damaged(const struct answer *answer)
{
    return answer->arena.failed || answer->transactions.failed || answer->targets.failed;
}
