/* Finds what covers an address, among ranges that may nest. All zeros is an empty one. */
#ifndef DECODE_SYMBOLS_RANGES_H
#define DECODE_SYMBOLS_RANGES_H

#include "common/array.h"

#include <elfutils/libdw.h>
#include <stdint.h>

struct range {
    uint64_t start, end;
    uint64_t value;
    uint64_t rank;  /* of ranges with one start, the highest wins */
    uint64_t reach; /* the furthest end up to this one, once sorted */
};

void ranges_add(struct array *ranges, uint64_t start, uint64_t end, uint64_t value, uint64_t rank);
/* Adds the addresses of a DWARF entry. False if it has none. */
bool ranges_add_entry(struct array *ranges, Dwarf_Die *die, uint64_t value);
void ranges_sort(struct array *ranges);
/* The covering range that starts last, or NULL. */
const struct range *ranges_find(const struct array *ranges, uint64_t address);

#endif
