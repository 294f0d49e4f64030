/* What flametap_start() makes of its options and the environment. It is all read at that moment,
 * because the application may change its environment while our thread runs. */
#ifndef SDK_CONFIG_H
#define SDK_CONFIG_H

#include "flametap.h"
#include "json.h"

struct config {
    struct message hello;
    unsigned pushes;
    char *socket;       /* the only place to try, or NULL */
    char *helper;       /* the program to start, or NULL */
    char **environment; /* the helper's */
    bool verbose;       /* the helper gets our standard error */
};

/* Leaves nothing to free if it fails. */
int config_init(struct config *config, const struct flametap_options *given);
void config_free(struct config *config);

/* Fills our version of a structure of options from the caller's, which may be older or newer.
 * False if the caller's is too small to hold its own size. */
bool options_copy(void *ours, size_t size, const void *given);

#endif
