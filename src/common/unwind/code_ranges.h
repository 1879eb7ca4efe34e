/* The executable mappings of a process, as they were at one moment. */
#ifndef COMMON_UNWIND_CODE_RANGES_H
#define COMMON_UNWIND_CODE_RANGES_H

#include "common/array.h"
#include "common/procfs/maps.h"

struct code_range {
    uint64_t start, end;
    uint64_t inode, offset;
    bool has_path; /* a file that still has a name stands behind it */
};

/* Replaces the contents of `ranges`, unless the maps file at `path` cannot be read. */
void code_ranges_read(struct array *ranges, const char *path, struct maps_buffer *buffer);
/* NULL if there is none. */
const struct code_range *code_ranges_find(const struct array *ranges, uint64_t address);
/*
 * V8 maps a part of its own module a second time, near the code that it generates. For an address
 * in such a mapping, this gives the one in the module. For any other, it gives 0.
 */
uint64_t code_ranges_original(const struct array *ranges, uint64_t address,
                              bool (*is_in_module)(void *context, uint64_t address), void *context);

#endif
