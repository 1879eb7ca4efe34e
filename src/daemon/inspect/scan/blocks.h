/* The live blocks in order of address, with an index that finds the one around any address. */
#ifndef DAEMON_INSPECT_SCAN_BLOCKS_H
#define DAEMON_INSPECT_SCAN_BLOCKS_H

#include "decode/heap/graph.h"
#include "decode/profile/memory/live.h"

struct block {
    uint64_t start, end;
};

/* A run of blocks with no wide gap, cut into about as many equal cells as it has blocks. */
struct block_run {
    uint64_t start, end;
    unsigned shift;
    uint32_t *cells; /* the first block that ends past each cell's start, and one more */
};

struct blocks {
    uint32_t count;
    struct block *items;
    uint32_t *sites;
    uint64_t start, span; /* of them all */
    struct array runs;
    uint32_t *cells;
};

/* False when out of memory. blocks_deinit is due either way. */
bool blocks_init(struct blocks *blocks, const struct live *live);
void blocks_deinit(struct blocks *blocks);

/* The two steps of a lookup are apart, so that the caller can overlap their cache misses. */
ALWAYS_INLINE const uint32_t *blocks_cell(const struct blocks *blocks, uint64_t address)
{
    const struct block_run *run = blocks->runs.items;
    for (size_t count = blocks->runs.count; count > 1; count -= count / 2)
        run += run[count / 2].start <= address ? count / 2 : 0;
    return address - run->start < run->end - run->start
               ? &run->cells[(address - run->start) >> run->shift]
               : NULL;
}

/* GRAPH_NONE if the address is in no block. An empty block has its own address. */
ALWAYS_INLINE uint32_t blocks_find(const struct blocks *blocks, const uint32_t *cell,
                                   uint64_t address)
{
    const struct block *block = &blocks->items[cell[0]];
    for (uint32_t count = cell[1] - cell[0] + 1; count > 1; count -= count / 2)
        block += block[count / 2].start <= address ? count / 2 : 0;
    bool inside = address == block->start || address - block->start < block->end - block->start;
    return inside ? (uint32_t)(block - blocks->items) : GRAPH_NONE;
}

/* The first block that ends past the address, or `count`. */
uint32_t blocks_from(const struct blocks *blocks, uint64_t address);

#endif
