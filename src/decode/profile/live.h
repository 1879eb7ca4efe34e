/*
 * The live blocks of a process, at 8 bytes an entry. Each 64 KiB of addresses has its own small
 * hash table, so neighbouring blocks share cache lines, growth never moves more than one region,
 * and a forked child shares regions with its parent until either changes them.
 */
#ifndef DECODE_PROFILE_LIVE_H
#define DECODE_PROFILE_LIVE_H

#include "common/macros.h"
#include "common/map.h"

#include <stdatomic.h>

enum { LIVE_MAX_SITES = 1 << 24, LIVE_HUGE = (1 << 24) - 1, LIVE_RECENT = 1024 };

/* A site of 0 means that there is no such block. */
struct live_block {
    uint64_t size;
    uint32_t site;
};

struct live_region {
    _Atomic uint32_t owners;
    uint32_t count;
    uint32_t mask;
    uint32_t shift;
    uint64_t huge_size; /* a block too large for its entry leaves no room for a second one */
    uint64_t entries[]; /* from the top: 24 bits of size, 24 of site, 16 of offset */
};

/* All zeros is an empty one. */
struct live {
    struct map regions; /* by live_key */
    size_t sweep_at;
    struct live_recent {
        uint64_t key;
        struct live_region *region; /* not shared */
        uint32_t shift;             /* the region's, so that a prefetch need not wait for it */
    } recent[LIVE_RECENT];
};

/* The region for writing, with room for one more if `adding`. NULL if absent or out of memory. */
struct live_region *live_find_region(struct live *live, uint64_t key, bool adding);
/* Makes `copy` hold the same blocks. The two may then be used by different threads. */
bool live_share(struct live *live, struct live *copy);
void live_deinit(struct live *live);

typedef void live_visitor(void *context, uint64_t address, struct live_block block);
/* In no particular order. Heap 0 is malloc's; the others are pools. */
void live_each(const struct live *live, uint32_t heap, live_visitor *visit, void *context);
/* Only malloc's blocks of two regions or more, without a look at most of the others. */
void live_each_large(const struct live *live, live_visitor *visit, void *context);
void live_drop_heap(struct live *live, uint32_t heap);

/* Never 0. */
ALWAYS_INLINE uint64_t live_key(uint32_t heap, uint64_t address)
{
    return (uint64_t)(heap + 1) << 48 | address >> 16;
}

ALWAYS_INLINE struct live_recent *live_recent(struct live *live, uint64_t key)
{
    return &live->recent[(key ^ key >> 10) % LIVE_RECENT];
}

ALWAYS_INLINE uint32_t live_home(uint32_t shift, uint16_t offset)
{
    return (offset * 0x9e3779b1U) >> shift;
}

ALWAYS_INLINE void live_prefetch(struct live *live, uint64_t address)
{
    uint64_t key = live_key(0, address);
    const struct live_recent *recent = live_recent(live, key);
    if (recent->key != key)
        return;
    __builtin_prefetch(recent->region);
    __builtin_prefetch(&recent->region->entries[live_home(recent->shift, (uint16_t)address)]);
}

ALWAYS_INLINE uint32_t live_probe(const struct live_region *region, uint16_t offset)
{
    uint32_t index = live_home(region->shift, offset);
    while (region->entries[index] && (uint16_t)region->entries[index] != offset)
        index = (index + 1) & region->mask;
    return index;
}

ALWAYS_INLINE struct live_block live_unpack(const struct live_region *region, uint64_t entry)
{
    uint64_t size = entry >> 40;
    return (struct live_block){size == LIVE_HUGE ? region->huge_size : size,
                               (uint32_t)(entry >> 16) & (LIVE_MAX_SITES - 1)};
}

ALWAYS_INLINE bool live_is_full(const struct live_region *region)
{
    return region->count > region->mask / 2;
}

/* False when out of memory. `replaced` is the block that had the address until now. */
ALWAYS_INLINE bool live_add(struct live *live, uint32_t heap, uint64_t address,
                            struct live_block block, struct live_block *replaced)
{
    uint64_t key = live_key(heap, address);
    struct live_recent *recent = live_recent(live, key);
    struct live_region *region = recent->region;
    if (UNLIKELY(recent->key != key || live_is_full(region))) {
        region = live_find_region(live, key, true);
        if (!region)
            return false;
    }
    uint64_t *entry = &region->entries[live_probe(region, (uint16_t)address)];
    *replaced = live_unpack(region, *entry);
    region->count += !*entry;
    if (UNLIKELY(block.size >= LIVE_HUGE)) {
        region->huge_size = block.size;
        block.size = LIVE_HUGE;
    }
    *entry = block.size << 40 | (uint64_t)block.site << 16 | (uint16_t)address;
    return true;
}

/* NULL if the address has none. */
ALWAYS_INLINE struct live_region *live_region_at(struct live *live, uint32_t heap, uint64_t address)
{
    uint64_t key = live_key(heap, address);
    struct live_recent *recent = live_recent(live, key);
    return LIKELY(recent->key == key) ? recent->region : live_find_region(live, key, false);
}

ALWAYS_INLINE struct live_block live_get(struct live *live, uint32_t heap, uint64_t address)
{
    const struct live_region *region = live_region_at(live, heap, address);
    return region ? live_unpack(region, region->entries[live_probe(region, (uint16_t)address)])
                  : (struct live_block){0};
}

ALWAYS_INLINE struct live_block live_remove(struct live *live, uint32_t heap, uint64_t address)
{
    struct live_region *region = live_region_at(live, heap, address);
    if (!region)
        return (struct live_block){0};
    uint32_t hole = live_probe(region, (uint16_t)address);
    struct live_block block = live_unpack(region, region->entries[hole]);
    if (!block.site)
        return block;

    /* Moves up the entries that had to pass this one, so that none is cut off from its home. */
    uint32_t mask = region->mask;
    for (uint32_t next = (hole + 1) & mask; region->entries[next]; next = (next + 1) & mask) {
        uint32_t home = live_home(region->shift, (uint16_t)region->entries[next]);
        if (((next - home) & mask) >= ((next - hole) & mask)) {
            region->entries[hole] = region->entries[next];
            hole = next;
        }
    }
    region->entries[hole] = 0;
    region->count--;
    return block;
}

#endif
