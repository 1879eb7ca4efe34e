/* How far the frames in each of a profile's modules have been named. */
#ifndef DECODE_NAMES_MODULE_SYMBOLS_H
#define DECODE_NAMES_MODULE_SYMBOLS_H

#include "decode/profile/stacks.h"

/* From the least to the most. A module has the level of its best frame. */
enum symbols_level { LEVEL_NO_FRAMES, LEVEL_OFFSETS, LEVEL_NAMES, LEVEL_LINES };

/* By module id, and to free; NULL when out of memory. */
enum symbols_level *module_symbols_levels(const struct profile *profile);

/* False for the vDSO, and for the methods of a runtime. */
bool module_symbols_has_file(const struct profile *profile, const struct module_row *module);

/* The module of a stack's innermost frame, as an id; 0 if it has none. */
uint64_t module_symbols_of_stack(const struct profile *profile, uint64_t stack);

#endif
