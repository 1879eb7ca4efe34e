/*
 * The lists of address ranges of a split unit. They depend on its skeleton, and libdw has no call
 * that ties the two together.
 */
#ifndef DECODE_SYMBOLS_SPLIT_RANGES_H
#define DECODE_SYMBOLS_SPLIT_RANGES_H

#include "common/array.h"
#include "common/cursor.h"

#include <elfutils/libdw.h>

struct split_ranges {
    Dwarf_Half version;
    uint8_t offset_size;
    Dwarf_Addr base_address;
    struct cursor addresses; /* the unit's part of .debug_addr */
    struct cursor lists;
    uint64_t offsets_start; /* of the table for DW_FORM_rnglistx, within `lists` */
};

/* Adds the list that a DW_AT_ranges stands for, as ranges_add does. */
void split_ranges_add(const struct split_ranges *unit, Dwarf_Attribute *list, struct array *ranges,
                      uint64_t value);

#endif
