/* What a session and the thread that talks to its target share. */
#include "session/demands.h"

#include <stdlib.h>

#include "core/heap.h"

struct demands *demands_create(void)
{
    struct demands *demands = heap_insist(sizeof *demands);

    meter_init(&demands->meter);
    return demands_get(demands);
}

struct demands *demands_get(struct demands *demands)
{
    demands->references++;
    return demands;
}

void demands_put(struct demands *demands)
{
    if (!demands || --demands->references > 0)
        return;
    bursts_free(&demands->bursts);
    meter_free(&demands->meter);
    agenda_put(demands->agenda);
    free(demands);
}
