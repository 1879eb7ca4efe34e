#include "daemon/inspect/scan/blocks.h"

#include <stdlib.h>

#define MAX_SIZE (UINT64_C(1) << 57)

enum { WIDE_GAP = 16 << 20, REGION_WORDS = (1 << 16) / 64 };

static int by_key(const void *first, const void *second)
{
    return COMPARE(((const struct map_entry *)first)->key, ((const struct map_entry *)second)->key);
}

static void mark_offset(void *offsets, uint64_t address, struct live_block block)
{
    (void)block;
    ((uint64_t *)offsets)[(uint16_t)address / 64] |= UINT64_C(1) << address % 64;
}

/* A bitmap of the offsets does the sorting. */
static void add_region(struct blocks *blocks, const struct live *live, uint64_t base)
{
    uint64_t offsets[REGION_WORDS] = {0};
    live_each_near(live, base, mark_offset, offsets);
    for (unsigned word = 0; word < REGION_WORDS; word++) {
        for (uint64_t bits = offsets[word]; bits; bits &= bits - 1) {
            uint64_t start = base + word * 64 + (unsigned)__builtin_ctzll(bits);
            struct live_block block = live_find(live, start);
            /* After a gap, a block whose free was missed may lie across later ones. */
            if (blocks->count && blocks->items[blocks->count - 1].end > start) {
                blocks->items[blocks->count - 1].end = start;
            }
            blocks->items[blocks->count] = (struct block){start, start + block.size % MAX_SIZE};
            blocks->sites[blocks->count++] = block.site;
        }
    }
}

static bool sort_blocks(struct blocks *blocks, const struct live *live)
{
    struct array regions = {0};
    size_t count = 0;
    bool fits = true;
    LIVE_EACH_REGION (live, entry) {
        if (entry->value) {
            fits &= array_append(&regions, sizeof *entry, entry, 1);
            count += live_count((const struct live_region *)entry->value);
        }
    }
    fits = fits && count <= GRAPH_MAX_OBJECTS &&
           (blocks->items = COLUMN(struct block, count + 1)) &&
           (blocks->sites = COLUMN(uint32_t, count));
    if (fits && count) {
        qsort(regions.items, regions.count, sizeof(struct map_entry), by_key);
        ARRAY_EACH (&regions, const struct map_entry, entry)
            add_region(blocks, live, entry->key << 16);
    }
    array_deinit(&regions);
    return fits;
}

/* A pointer to the end may be the only one to an empty block, or to an empty C++ array. */
static uint64_t reach_of(const struct block *block)
{
    return block->end + (block->end - block->start <= sizeof(uint64_t));
}

/* Returns how many cells it took, which is at most its number of blocks plus one. */
static size_t index_run(const struct blocks *blocks, uint32_t first, uint32_t last,
                        struct block_run *run)
{
    while ((run->end - 1 - run->start) >> run->shift > last - first)
        run->shift++;
    size_t count = ((run->end - 1 - run->start) >> run->shift) + 1;
    for (size_t cell = 0; cell < count; cell++) {
        while (first < last && reach_of(&blocks->items[first]) <= run->start + (cell << run->shift))
            first++;
        run->cells[cell] = first;
    }
    run->cells[count] = last;
    return count + 1;
}

bool blocks_init(struct blocks *blocks, const struct live *live)
{
    *blocks = (struct blocks){0};
    if (!sort_blocks(blocks, live) ||
        !(blocks->cells = COLUMN(uint32_t, 2 * (size_t)blocks->count)))
        return false;
    const struct block *items = blocks->items;
    uint32_t *cells = blocks->cells;
    for (uint32_t first = 0, last = 0; first < blocks->count; first = ++last) {
        while (last + 1 < blocks->count && items[last + 1].start - items[last].end < WIDE_GAP)
            last++;
        struct block_run run = {items[first].start, reach_of(&items[last]), .cells = cells};
        cells += index_run(blocks, first, last, &run);
        if (!array_append(&blocks->runs, sizeof run, &run, 1))
            return false;
        blocks->start = items[0].start;
        blocks->span = run.end - blocks->start;
    }
    return true;
}

void blocks_deinit(struct blocks *blocks)
{
    column_destroy(blocks->items);
    column_destroy(blocks->sites);
    column_destroy(blocks->cells);
    array_deinit(&blocks->runs);
}

uint32_t blocks_from(const struct blocks *blocks, uint64_t address)
{
    uint32_t low = 0;
    for (uint32_t high = blocks->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (blocks->items[middle].end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}
