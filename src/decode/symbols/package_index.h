/* The index of a .dwp file: version 5 (DWARF 5, section 7.3.5), and GNU's version 2 for DWARF 4. */
#ifndef DECODE_SYMBOLS_PACKAGE_INDEX_H
#define DECODE_SYMBOLS_PACKAGE_INDEX_H

#include "decode/symbols/sections.h"

/* Gives the unit's own part of each section, and all of those that the units share. */
bool package_index_find(const struct cursor package[SECTION_COUNT], uint64_t id,
                        struct cursor parts[SECTION_COUNT]);

#endif
