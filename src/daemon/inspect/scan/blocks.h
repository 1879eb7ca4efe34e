/* The live blocks in order of address, with an index that finds the one around any address. */
#ifndef DAEMON_INSPECT_SCAN_BLOCKS_H
#define DAEMON_INSPECT_SCAN_BLOCKS_H

#include "common/error.h"
#include "decode/heap/graph.h"
#include "decode/profile/memory/live.h"

struct block {
    uint64_t start, end;
};

/* A run of blocks with no wide gap, cut into equal cells of a few blocks each. */
struct block_run {
    uint64_t start, end;
    unsigned shift;
    uint32_t *cells; /* the first block that ends past each cell's start, and one more */
};

enum { BLOCK_SIZE_BITS = 16, BLOCK_LARGE = (1 << BLOCK_SIZE_BITS) - 1 };

struct blocks {
    uint32_t count;
    uint64_t *items;        /* the start, then BLOCK_SIZE_BITS of the size; use blocks_at */
    struct map large_sizes; /* by index: those of BLOCK_LARGE or more */
    uint8_t *sites;         /* a varint for each block, since they are read only in order */
    uint64_t start, span;   /* of them all */
    struct array runs;
    uint32_t *cells;
};

/* blocks_deinit is due even if this fails. */
int blocks_init(struct blocks *blocks, const struct live *live, struct error *error);
void blocks_deinit(struct blocks *blocks);

ALWAYS_INLINE struct block blocks_at(const struct blocks *blocks, uint32_t index)
{
    uint64_t start = blocks->items[index] >> BLOCK_SIZE_BITS;
    uint64_t size = blocks->items[index] & BLOCK_LARGE;
    return (struct block){
        start, start + (LIKELY(size < BLOCK_LARGE) ? size : map_get(&blocks->large_sizes, index))};
}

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
    uint32_t index = cell[0];
    for (uint32_t count = cell[1] - cell[0] + 1; count > 1; count -= count / 2)
        index += blocks->items[index + count / 2] >> BLOCK_SIZE_BITS <= address ? count / 2 : 0;
    struct block block = blocks_at(blocks, index);
    bool inside = address == block.start || address - block.start < block.end - block.start;
    return inside ? index : GRAPH_NONE;
}

/* The first block that ends past the address, or `count`. */
uint32_t blocks_from(const struct blocks *blocks, uint64_t address);

#endif
