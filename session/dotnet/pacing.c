/* Decides when requests are traced. */
#include "session/dotnet/pacing.h"

#include "core/clock.h"
#include "core/util.h"

/* A window must be long beside a request, or few would both begin and end in it. */
#define WINDOW SECOND
#define SHORTEST_REST (SECOND / 4)
/* One burst must not leave a service untraced for long. */
#define LONGEST_REST (10 * SECOND)

int64_t pacing_rest(struct pacing *pacing, uint64_t begun, int64_t now)
{
    int64_t elapsed = now - pacing->since;

    if (elapsed < WINDOW)
        return 0;

    double earned = (double)(begun - pacing->counted) / (double)pacing->limit * (double)SECOND;
    double rest = earned - (double)elapsed;
    pacing->since = now;
    pacing->counted = begun;
    return rest <= 0 ? 0 : (int64_t)MIN(MAX(rest, (double)SHORTEST_REST), (double)LONGEST_REST);
}
