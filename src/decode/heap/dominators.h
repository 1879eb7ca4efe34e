/*
 * Retained sizes. An object dominates those that every path from a root reaches through it, and
 * retains their bytes and its own. Directly lost objects count as the roots of what is lost.
 */
#ifndef DECODE_HEAP_DOMINATORS_H
#define DECODE_HEAP_DOMINATORS_H

#include "decode/heap/graph.h"

/*
 * Objects are known here by their numbers in a depth-first search; 0 stands for all roots together.
 * The members are private. A column is freed or reused as soon as its step is over.
 */
struct dominators {
    uint32_t count;    /* of the numbers given out */
    uint32_t *numbers; /* by object */
    uint32_t *parents; /* in the search, and later in the dominator tree */
    /* The references outside the search's tree. They are at the end of the column `references`. */
    struct dominators_reference *references, *others, *end;

    /* By number. */
    union dominators_vertex *vertices;
    uint32_t *groups;
    uint32_t *ends;     /* the first place in `preorder` past what it dominates */
    uint32_t *preorder; /* the numbers, each followed by those that it dominates */
};

/*
 * The first step, and the only one that reads the references. `verdicts` gets a column as from
 * reach_verdicts, or NULL if nothing is lost. False when out of memory; dominators_deinit is due,
 * and the column is the caller's, either way.
 */
bool dominators_search(const struct graph *graph, struct dominators *out, uint8_t **verdicts);
/* The second step, which empties the graph as soon as it has read it. False when out of memory. */
bool dominators_finish(struct dominators *tree, struct graph *graph);
void dominators_deinit(struct dominators *tree);

/*
 * Adds to `bytes[set]` what the objects of a set of groups retain, counting each block once.
 * `sets` gives each group's set, which is below `group_count`. False when out of memory.
 */
bool dominators_sum(const struct dominators *tree, const uint32_t *sets, size_t group_count,
                    uint64_t *bytes);

#endif
