/* The lines of one process's perf map, by address. The names stay in the file. Not thread-safe. */
#ifndef DAEMON_SYMBOLS_PERF_MAP_INDEX_H
#define DAEMON_SYMBOLS_PERF_MAP_INDEX_H

#include "common/array.h"
#include "common/map.h"
#include "common/perf_map.h"

enum { PERF_MAP_MAX_NAME = 4096 };

struct perf_map_source {
    int folder;
    unsigned pid;
    uid_t owners[3]; /* whose file is believed */
    uint64_t stale_bytes, stale_tail;
};

struct perf_map_entry {
    uint64_t start, size, name_position;
    uint32_t name_size; /* 0 while the line is not whole */
    uint32_t previous;  /* in its bucket: an index plus one */
};

/* All zeros is an empty one. */
struct perf_map_index {
    bool is_open;
    int fd;
    const char *trouble; /* why the file, or some of it, is not used; or NULL */
    struct perf_map_reader reader;
    struct array entries;
    struct map buckets; /* the latest entry of each, as `previous` */
    struct perf_map_entry unfinished;
};

/* Reads what has been written since the last call. Returns whether there was anything. */
bool perf_map_index_update(struct perf_map_index *index, const struct perf_map_source *source);
/* Whether these are the contents that another reader had, when they had this size and tail. */
bool perf_map_index_continues(const struct perf_map_index *index, uint64_t bytes, uint64_t tail);

/* Of the lines for one address, by where their names begin. Either may be NULL. */
struct perf_map_match {
    const struct perf_map_entry *earlier; /* the last after `first_byte` and up to `bytes` */
    const struct perf_map_entry *later;   /* the first after `bytes` */
};

struct perf_map_match perf_map_index_find(const struct perf_map_index *index, uint64_t address,
                                          uint64_t first_byte, uint64_t bytes);
/* False if the line is not whole, or the file has been written anew since the update. */
bool perf_map_index_name(const struct perf_map_index *index, const struct perf_map_entry *entry,
                         char out[PERF_MAP_MAX_NAME]);
void perf_map_index_deinit(struct perf_map_index *index);

#endif
