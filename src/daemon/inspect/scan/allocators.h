/*
 * The memory of allocators other than glibc's: what they have mapped, and the variables and threads
 * of their libraries. It has old pointers, and pointers to blocks in use, so it is no root.
 */
#ifndef DAEMON_INSPECT_SCAN_ALLOCATORS_H
#define DAEMON_INSPECT_SCAN_ALLOCATORS_H

#include "daemon/inspect/scan/blocks.h"
#include "daemon/inspect/scan/roots.h"

struct allocators {
    struct array owned;  /* spans that are no roots */
    struct array unsure; /* spans of a library that has a malloc, and perhaps much else */
    /* In order. Empty unless the program may keep pointers beyond the sizes that it asked for. */
    struct array usable_sizes;
    bool has_built_in; /* one of them is not in a library of its own */
    bool has_cleared;  /* as in struct allocator_notes */
    bool is_incomplete;
};

/* Empties the registers of the allocators' own threads. False when out of memory. */
bool allocators_find(struct allocators *out, struct freeze *freeze, const struct memory *memory,
                     const struct roots *roots);
/* Takes what they own out of the roots. False when out of memory. */
bool allocators_remove_roots(const struct allocators *allocators, struct roots *roots);
bool allocators_have_blocks(const struct allocators *allocators, const struct blocks *blocks);
void allocators_deinit(struct allocators *allocators);

#endif
