/* Perf maps and jitdumps that were saved beside another tool's profile, to name its addresses. */
#ifndef SESSION_RECORDINGS_SAVED_MAP_H
#define SESSION_RECORDINGS_SAVED_MAP_H

#include "core/import.h"

struct saved_map;

/* NULL when out of memory. */
struct saved_map *saved_map_create(void);
void saved_map_destroy(struct saved_map *map);

/* The next bytes of a file. Its first four, which tell its format, come in one piece. */
void saved_map_feed(struct saved_map *map, const uint8_t *bytes, size_t size);

struct saved_map_report {
    uint64_t entries;
    struct bad_lines bad_lines; /* of a perf map */
    uint64_t bad_records;       /* of a jitdump */
    uint64_t dropped;           /* entries that did not fit */
};

/* Ends the file. Another may follow. */
struct saved_map_report saved_map_end_file(struct saved_map *map);

/* The site of the code that was at `address` at `time`, or 0 if the map has none. Of a perf map's
 * entries, which have no times, the last wins; and so of all, if `time` is 0. */
uint32_t saved_map_find(struct saved_map *map, struct import *import, uint64_t address,
                        int64_t time);

#endif
