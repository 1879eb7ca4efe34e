/* Paths that would have worked on Windows, by stack and thread. */
#ifndef DECODE_PROFILE_MANAGED_IOMAP_H
#define DECODE_PROFILE_MANAGED_IOMAP_H

#include "decode/profile/profile.h"

/* Beyond this many rows, a new path is only counted, in a row that has none. */
enum { IOMAP_MAX_ROWS = 1 << 16 };

struct path_miss_row {
    uint64_t stack, thread, call;
    uint64_t path, match; /* texts */
    uint64_t count;
};

struct iomap {
    struct array misses;

    struct map rows;
};

extern const struct part iomap_part;

#endif
