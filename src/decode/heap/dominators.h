/*
 * Retained sizes. An object dominates those that every path from a root reaches through it, and
 * retains their bytes and its own. Directly lost objects count as the roots of what is lost.
 */
#ifndef DECODE_HEAP_DOMINATORS_H
#define DECODE_HEAP_DOMINATORS_H

#include "decode/heap/graph.h"

/* The tree in preorder, so that what an object dominates follows it. */
struct dominators {
    uint32_t count;
    struct dominated {
        uint64_t retained_bytes;
        uint32_t end; /* the first place past what it dominates */
        uint32_t group;
    } * places;
    uint8_t *verdicts; /* by object, as from reach_verdicts; NULL if nothing is lost */
};

/* False when out of memory. dominators_deinit is due either way. */
bool dominators_find(const struct graph *graph, struct dominators *out);
void dominators_deinit(struct dominators *dominators);

/*
 * Adds to `bytes[set]` what the objects of a set of groups retain, counting each block once.
 * `sets` gives each group's set, which is below `group_count`. False when out of memory.
 */
bool dominators_sum(const struct dominators *dominators, const uint32_t *sets, size_t group_count,
                    uint64_t *bytes);

#endif
