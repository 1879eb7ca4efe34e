/*
 * Split DWARF. The module keeps only a skeleton of each unit, with its lines and addresses. The
 * functions are in a .dwo file or in a package of such files, under an id that the skeleton has
 * too.
 */
#ifndef DECODE_SYMBOLS_SPLIT_UNITS_H
#define DECODE_SYMBOLS_SPLIT_UNITS_H

#include "decode/symbols/dwarf_files.h"
#include "decode/symbols/sections.h"
#include "decode/symbols/split_ranges.h"

/* All zeros is one that has not looked for them yet. */
struct packages {
    struct array sections; /* struct sections */
    bool has_searched;
};

struct split_unit {
    Dwarf *dwarf;
    Dwarf_Die die;
    struct split_ranges ranges;
    struct sections object; /* empty if the unit is in a package */
};

bool split_unit_is_skeleton(Dwarf_Die *unit);
/* `whole` holds the skeleton. NULL if that is a whole unit, or if the rest of it is not found. */
struct split_unit *split_unit_create(Dwarf_Die *skeleton, const struct sections *whole,
                                     struct packages *packages, struct dwarf_files *files);
void split_unit_destroy(struct split_unit *unit);
void packages_deinit(struct packages *packages);

#endif
