/* Sets of addresses, as arrays of struct span. */
#ifndef DAEMON_INSPECT_SCAN_SPANS_H
#define DAEMON_INSPECT_SCAN_SPANS_H

#include "common/array.h"

struct span {
    uint64_t start, end;
};

/* False when out of memory. */
bool spans_add(struct array *spans, uint64_t start, uint64_t end);
/* Puts them in order, and joins those that overlap. The next two need that. */
void spans_sort(struct array *spans);
/* The index of the first that ends past the address, or their count. */
size_t spans_from(const struct array *spans, uint64_t address);
bool spans_have(const struct array *spans, uint64_t address);

#endif
