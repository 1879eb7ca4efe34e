/*
 * Follows a perf map, the file in which a JIT compiler lists its code. Each line has an address and
 * a size in hexadecimal, and then a name. Some runtimes add lines as they go, and others write the
 * whole file anew. Nothing here allocates.
 */
#ifndef COMMON_PERF_MAP_H
#define COMMON_PERF_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#define PERF_MAP_FOLDER "/tmp"
#define PERF_MAP_NAME "perf-%u.map"

/* The rest of a longer line is ignored. */
enum { PERF_MAP_BUFFER_BYTES = 16 << 10 };

struct perf_map_line {
    uint64_t start, size;
    uint64_t name_position; /* in the file */
    const char *name;       /* has no NUL at its end, and lasts until the taker returns */
    size_t name_size;
    bool is_whole; /* otherwise the file ends in it, and it will be given again */
};

/* How far a file has been read. All zeros is the state before there is one. */
struct perf_map_reader {
    uint64_t inode, size, tail;
    uint64_t next; /* where the first line begins that has not been given whole */
    bool is_in_long_line;
};

typedef void perf_map_taker(void *context, const struct perf_map_line *line);

/* A hash of what comes just before `position`, by which two readers know the same contents. */
uint64_t perf_map_tail(int fd, uint64_t position);
/* Whether the file no longer begins with what has been read. The reader then starts again. */
bool perf_map_restarts(struct perf_map_reader *reader, int fd, const struct stat *file);
/* Gives the new lines up to `size`. With a NULL `take`, it skips those that are whole. */
void perf_map_read(struct perf_map_reader *reader, int fd, uint64_t size,
                   char buffer[PERF_MAP_BUFFER_BYTES], perf_map_taker *take, void *context);

#endif
