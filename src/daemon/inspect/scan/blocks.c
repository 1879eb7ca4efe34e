#include "daemon/inspect/scan/blocks.h"

#include "protocol/codec.h"

#include <stdlib.h>

#define MAX_SIZE (UINT64_C(1) << 57)
/* Linux maps nothing above this unless a program asks for such an address. */
#define MAX_START (UINT64_MAX >> BLOCK_SIZE_BITS)

enum { WIDE_GAP = 16 << 20, REGION_WORDS = (1 << 16) / 64, BLOCKS_IN_CELL = 4 };

static int by_key(const void *first, const void *second)
{
    return COMPARE(((const struct map_entry *)first)->key, ((const struct map_entry *)second)->key);
}

static void mark_offset(void *offsets, uint64_t address, struct live_block block)
{
    (void)block;
    ((uint64_t *)offsets)[(uint16_t)address / 64] |= UINT64_C(1) << address % 64;
}

static bool set_block(struct blocks *blocks, uint32_t index, uint64_t start, uint64_t size)
{
    blocks->items[index] = start << BLOCK_SIZE_BITS | MIN(size, BLOCK_LARGE);
    return size < BLOCK_LARGE || map_put(&blocks->large_sizes, index, size);
}

/* A bitmap of the offsets does the sorting. Advances `sites`. False when out of memory. */
static bool add_region(struct blocks *blocks, const struct live *live, uint64_t base,
                       uint8_t **sites)
{
    uint64_t offsets[REGION_WORDS] = {0};
    live_each_near(live, base, mark_offset, offsets);
    bool fits = true;
    for (unsigned word = 0; word < REGION_WORDS; word++) {
        for (uint64_t bits = offsets[word]; bits; bits &= bits - 1) {
            uint64_t start = base + word * 64 + (unsigned)__builtin_ctzll(bits);
            struct live_block block = live_find(live, start);
            struct block last =
                blocks->count ? blocks_at(blocks, blocks->count - 1) : (struct block){0};
            /* After a gap, a block whose free was missed may lie across later ones. */
            if (last.end > start)
                fits &= set_block(blocks, blocks->count - 1, last.start, start - last.start);
            fits &= set_block(blocks, blocks->count++, start, block.size % MAX_SIZE);
            *sites = varint_put(*sites, block.site);
        }
    }
    return fits;
}

static int sort_blocks(struct blocks *blocks, const struct live *live, struct error *error)
{
    struct array regions = {0};
    size_t count = 0;
    bool fits = true;
    bool is_too_high = false;
    LIVE_EACH_REGION (live, entry) {
        size_t inside = live_count((const struct live_region *)entry->value);
        if (inside) {
            fits &= array_append(&regions, sizeof *entry, entry, 1);
            is_too_high |= entry->key << 16 > MAX_START;
            count += inside;
        }
    }
    fits = fits && !is_too_high && count <= GRAPH_MAX_OBJECTS &&
           (blocks->items = COLUMN(uint64_t, count + 1)) &&
           (blocks->sites = COLUMN(uint8_t, (count + 1) * VARINT_MAX));
    array_sort(&regions, sizeof(struct map_entry), by_key);
    uint8_t *sites = blocks->sites;
    ARRAY_EACH (&regions, const struct map_entry, entry)
        fits = fits && add_region(blocks, live, entry->key << 16, &sites);
    array_deinit(&regions);
    if (is_too_high)
        return error_set(error, -EIO, "a block's address has more than 48 bits");
    return fits ? 0 : error_memory(error);
}

/* A pointer to the end may be the only one to an empty block, or to an empty C++ array. */
static uint64_t reach_of(struct block block)
{
    return block.end + (block.end - block.start <= sizeof(uint64_t));
}

/* Returns how many cells it took, which is at most its number of blocks plus one. */
static size_t index_run(const struct blocks *blocks, uint32_t first, uint32_t last,
                        struct block_run *run)
{
    while ((run->end - 1 - run->start) >> run->shift > (last - first) / BLOCKS_IN_CELL)
        run->shift++;
    size_t count = ((run->end - 1 - run->start) >> run->shift) + 1;
    for (size_t cell = 0; cell < count; cell++) {
        while (first < last &&
               reach_of(blocks_at(blocks, first)) <= run->start + (cell << run->shift))
            first++;
        run->cells[cell] = first;
    }
    run->cells[count] = last;
    return count + 1;
}

int blocks_init(struct blocks *blocks, const struct live *live, struct error *error)
{
    *blocks = (struct blocks){0};
    int rc = sort_blocks(blocks, live, error);
    if (rc < 0)
        return rc;
    uint32_t *cells = blocks->cells = COLUMN(uint32_t, 2 * (size_t)blocks->count);
    if (!cells)
        return error_memory(error);
    for (uint32_t first = 0, last = 0; first < blocks->count; first = ++last) {
        while (last + 1 < blocks->count &&
               blocks_at(blocks, last + 1).start - blocks_at(blocks, last).end < WIDE_GAP)
            last++;
        struct block_run run = {blocks_at(blocks, first).start, reach_of(blocks_at(blocks, last)),
                                .cells = cells};
        cells += index_run(blocks, first, last, &run);
        if (!array_append(&blocks->runs, sizeof run, &run, 1))
            return error_memory(error);
        blocks->start = blocks_at(blocks, 0).start;
        blocks->span = run.end - blocks->start;
    }
    return 0;
}

void blocks_deinit(struct blocks *blocks)
{
    column_destroy(blocks->items);
    map_deinit(&blocks->large_sizes);
    column_destroy(blocks->sites);
    column_destroy(blocks->cells);
    array_deinit(&blocks->runs);
}

uint32_t blocks_from(const struct blocks *blocks, uint64_t address)
{
    uint32_t low = 0;
    for (uint32_t high = blocks->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (blocks_at(blocks, middle).end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}
