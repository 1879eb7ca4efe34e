/* The functions of one unit and the calls inlined into them, by address. */
#ifndef DECODE_SYMBOLS_FUNCTIONS_H
#define DECODE_SYMBOLS_FUNCTIONS_H

#include "common/map.h"
#include "decode/symbols/split_ranges.h"

/* Set the first two fields. It reads the unit's entries only as far as the addresses need. */
struct functions {
    Dwarf_Die unit;
    const struct split_ranges *split; /* NULL unless it is a split unit */

    enum { FUNCTIONS_UNREAD, FUNCTIONS_OUTER, FUNCTIONS_ALL } extent;
    struct array ranges; /* whose values are the entries' addresses */
    struct array calls;  /* the same, with the depth as the rank, in the order of the entries */
    struct map spans;    /* by a function's entry: its first call plus one, then how many */
};

/* Gives the function at the address, and then each call inlined into the one before. */
size_t functions_find(struct functions *functions, uint64_t address, Dwarf_Die *chain,
                      size_t capacity);
void functions_deinit(struct functions *functions);

#endif
