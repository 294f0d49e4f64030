/* What the sample service does: a photo library's requests, of a few milliseconds each. */
#ifndef BRIDGE_COMMANDS_DEMO_LIBRARY_H
#define BRIDGE_COMMANDS_DEMO_LIBRARY_H

/* One thread at a time may use it. */
struct library;

/* To be freed with free(). NULL when out of memory. */
struct library *library_create(void);

void handle_search(struct library *library);
void handle_thumbnail(struct library *library);
void handle_backup(struct library *library);

#endif
