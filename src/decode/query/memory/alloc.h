#ifndef DECODE_QUERY_MEMORY_ALLOC_H
#define DECODE_QUERY_MEMORY_ALLOC_H

#include "decode/query/metrics.h"

enum {
    ALLOC_COUNT,
    ALLOC_BYTES,
    ALLOC_LIVE_COUNT,
    ALLOC_LIVE_BYTES,
    ALLOC_PEAK_BYTES,
    ALLOC_TEMPORARY_COUNT
};

/* Its subject is the heap: 0 for malloc's, or a pool. */

/* Whether there are figures. A program with its own malloc has some if it uses `new`. */
bool alloc_is_measured(const struct profile *profile);
/* A managed heap has no frees: nothing is temporary, and what is live is known only by a walk. */
bool alloc_knows(const struct profile *profile, size_t metric);

#endif
