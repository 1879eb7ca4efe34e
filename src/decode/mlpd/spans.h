/* Address ranges that are looked up while more are added. All zeros is an empty set. */
#ifndef DECODE_MLPD_SPANS_H
#define DECODE_MLPD_SPANS_H

#include "common/array.h"

#include <stdint.h>

struct span {
    uint64_t start, size;
    uint64_t value;
};

/* Add to `items` directly. */
struct spans {
    struct array items;
    size_t sorted;
};

/* The span that starts last at or before `address`, if it reaches that far; or else NULL. */
const struct span *spans_find(struct spans *spans, uint64_t address);

#endif
