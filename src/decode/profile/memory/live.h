/*
 * The live blocks of a heap, at 8 bytes an entry. Each 64 KiB of addresses has its own small
 * hash table, so neighbouring blocks share cache lines, growth never moves more than one region,
 * and a forked child shares regions with its parent until either changes them. A bucket is one
 * cache line and is searched without a loop, since a probe's length would be mispredicted.
 *
 * The regions are dealt to shards. Threads may change blocks of different shards at the same time.
 */
#ifndef DECODE_PROFILE_MEMORY_LIVE_H
#define DECODE_PROFILE_MEMORY_LIVE_H

#include "common/macros.h"
#include "common/map.h"

#include <stdalign.h>
#include <stdatomic.h>

enum { LIVE_MAX_SITES = 1 << 24, LIVE_HUGE = (1 << 24) - 1, LIVE_WAYS = 7, LIVE_SHARDS = 16 };

/* A site of 0 means that there is no such block. */
struct live_block {
    uint64_t size;
    uint32_t site;
};

/* The top bit of each way's byte in `tags`. */
#define LIVE_TAG_BITS UINT64_C(0x80808080808080)
/* The last byte counts the entries that found this bucket full, and lie in later ones. */
#define LIVE_PASSED (UINT64_C(1) << 8 * LIVE_WAYS)

struct live_bucket {
    alignas(64) uint64_t tags;   /* for each way, 0 or the top bit and seven bits of its hash */
    uint64_t entries[LIVE_WAYS]; /* 0, or from the top: 24 bits of size, 24 of site, 16 of offset */
};

struct live_region {
    _Atomic uint32_t owners;
    uint32_t bucket_count;
    uint32_t displaced; /* entries that are not in their own bucket */
    struct live_bucket buckets[];
};

/* A region that is not shared, with all that it takes to find a bucket without reading it. */
struct live_shortcut {
    uint64_t key;
    struct live_region *region;
    uint64_t bucket_count;
};

struct live_shard {
    struct map regions;         /* by live_key */
    _Atomic size_t *map_owners; /* NULL unless other tables may have the same `regions` */
    struct map huge_sizes;      /* by address: those that are too large for an entry */
    size_t sweep_at;
    size_t moves;                    /* rises when buckets move or go */
    struct live_shortcut *shortcuts; /* direct-mapped, and more than there are regions */
    size_t shortcut_count;
};

/* All zeros is an empty one. */
struct live {
    struct live_shard shards[LIVE_SHARDS];
};

/* Makes `copy` hold the same blocks. The two may then be used by different threads. */
bool live_share(struct live *live, struct live *copy);
void live_deinit(struct live *live);

typedef void live_visitor(void *context, uint64_t address, struct live_block block);
/* In no particular order. */
void live_each(const struct live *live, live_visitor *visit, void *context);
/* The same for the blocks that start in the region of `address`. */
void live_each_near(const struct live *live, uint64_t address, live_visitor *visit, void *context);
bool live_is_empty_near(const struct live *live, uint64_t address);
/* Only the blocks of two regions or more, without a look at most of the others. */
void live_each_large(const struct live *live, live_visitor *visit, void *context);
size_t live_count(const struct live_region *region);

/* As MAP_EACH, over the `regions` of all shards. */
#define LIVE_EACH_REGION(live, entry)                                                              \
    for (size_t shard_index = 0; shard_index < LIVE_SHARDS; shard_index++)                         \
        MAP_EACH (&(live)->shards[shard_index].regions, entry)

/* These take every case; the functions below take the usual ones first. */
struct live_block live_find(const struct live *live, uint64_t address);
bool live_put(struct live *live, uint64_t address, struct live_block block,
              struct live_block *replaced);
struct live_block live_take(struct live *live, uint64_t address);

/* Adds the block, or without a site only removes one. It comes back with what was there before. */
struct live_change {
    uint64_t address;
    struct live_block block;
};

/* Makes the changes in order, which is faster than one by one. False when out of memory. */
bool live_exchange(struct live *live, struct live_change *changes, size_t count);

/*
 * Makes a change of any kind. Returns whether the homes of other addresses are still valid. Clears
 * `fits` when out of memory.
 */
bool live_exchange_one(struct live *live, struct live_change *change, bool *fits);

/* Never 0. */
ALWAYS_INLINE uint64_t live_key(uint64_t address)
{
    return UINT64_C(1) << 48 | address >> 16;
}

/* Threads' arenas lie 64 MiB apart, and must not all start at the same shard or shortcut. */
ALWAYS_INLINE uint64_t live_spread(uint64_t key)
{
    return key + (key >> 10) * 633;
}

ALWAYS_INLINE unsigned live_shard_index(uint64_t key)
{
    return live_spread(key) % LIVE_SHARDS;
}

/* The place for the key's, which may hold another. There must be some. */
ALWAYS_INLINE struct live_shortcut *live_shortcut(const struct live_shard *shard, uint64_t key)
{
    return &shard->shortcuts[live_spread(key) / LIVE_SHARDS & (shard->shortcut_count - 1)];
}

/* False if there is surely no block at the address. Costs less than a search that fails. */
ALWAYS_INLINE bool live_may_hold(const struct live *live, uint64_t address)
{
    return live->shards[live_shard_index(live_key(address))].regions.count;
}

/* The index of the address's own bucket is above bit 32, and its tag just below. */
ALWAYS_INLINE uint64_t live_hash(uint64_t bucket_count, uint64_t address)
{
    return (uint16_t)address * 0x9e3779b1U * bucket_count;
}

ALWAYS_INLINE uint64_t live_tag(uint64_t hash)
{
    return (uint32_t)hash >> 25 | 0x80;
}

/* The top bits of the ways that may have the tag. All of them are in use. */
ALWAYS_INLINE uint64_t live_matches(uint64_t tags, uint64_t tag)
{
    const uint64_t ones = LIVE_TAG_BITS >> 7;
    uint64_t differences = tags ^ tag * ones;
    return (differences - ones) & ~differences & LIVE_TAG_BITS;
}

ALWAYS_INLINE unsigned live_first_way(uint64_t top_bits)
{
    return (unsigned)__builtin_ctzll(top_bits) / 8;
}

ALWAYS_INLINE uint64_t live_pack(uint64_t address, struct live_block block)
{
    return block.size << 40 | (uint64_t)block.site << 16 | (uint16_t)address;
}

/* The size may be LIVE_HUGE. */
ALWAYS_INLINE struct live_block live_unpack(uint64_t entry)
{
    return (struct live_block){entry >> 40, (uint32_t)(entry >> 16) & (LIVE_MAX_SITES - 1)};
}

/* The bucket must have room. */
ALWAYS_INLINE void live_fill(struct live_bucket *bucket, uint64_t tag, uint64_t entry)
{
    unsigned way = live_first_way(~bucket->tags & LIVE_TAG_BITS);
    bucket->tags |= tag << 8 * way;
    bucket->entries[way] = entry;
}

ALWAYS_INLINE void live_clear(struct live_bucket *bucket, unsigned way)
{
    bucket->tags &= ~(UINT64_C(0xff) << 8 * way);
    bucket->entries[way] = 0;
}

/* Where an address belongs. `bucket` is NULL if its region has no shortcut. */
struct live_home {
    struct live_bucket *bucket;
    uint64_t tag;
};

ALWAYS_INLINE struct live_home live_home(const struct live *live, uint64_t address)
{
    uint64_t key = live_key(address);
    const struct live_shard *shard = &live->shards[live_shard_index(key)];
    if (UNLIKELY(!shard->shortcuts || live_shortcut(shard, key)->key != key))
        return (struct live_home){0};
    struct live_shortcut known = *live_shortcut(shard, key);
    uint64_t hash = live_hash(known.bucket_count, address);
    return (struct live_home){&known.region->buckets[hash >> 32], live_tag(hash)};
}

ALWAYS_INLINE void live_prefetch(struct live *live, uint64_t address)
{
    struct live_home home = live_home(live, address);
    if (home.bucket)
        __builtin_prefetch(home.bucket);
}

/* The usual case of live_add, for the address's home. It leaves all homes valid. */
ALWAYS_INLINE bool live_add_at(struct live_home home, uint64_t address, struct live_block block)
{
    if (UNLIKELY(!home.bucket || block.size >= LIVE_HUGE || home.bucket->tags >= LIVE_PASSED ||
                 !(~home.bucket->tags & LIVE_TAG_BITS) ||
                 live_matches(home.bucket->tags, home.tag)))
        return false;
    live_fill(home.bucket, home.tag, live_pack(address, block));
    return true;
}

/* False when out of memory. `replaced` is the block that had the address until now. */
ALWAYS_INLINE bool live_add(struct live *live, uint64_t address, struct live_block block,
                            struct live_block *replaced)
{
    if (!live_add_at(live_home(live, address), address, block))
        return live_put(live, address, block, replaced);
    *replaced = (struct live_block){0};
    return true;
}

/* The way of a block that is not huge, and the first with its tag at home; otherwise LIVE_WAYS. */
ALWAYS_INLINE unsigned live_usual_way(struct live_home home, uint64_t address)
{
    uint64_t matches = LIKELY(home.bucket) ? live_matches(home.bucket->tags, home.tag) : 0;
    if (UNLIKELY(!matches))
        return LIVE_WAYS;
    uint64_t entry = home.bucket->entries[live_first_way(matches)];
    bool is_usual = (uint16_t)(entry ^ address) == 0 && live_unpack(entry).size != LIVE_HUGE;
    return LIKELY(is_usual) ? live_first_way(matches) : LIVE_WAYS;
}

ALWAYS_INLINE struct live_block live_get(struct live *live, uint64_t address)
{
    struct live_home home = live_home(live, address);
    unsigned way = live_usual_way(home, address);
    return way < LIVE_WAYS ? live_unpack(home.bucket->entries[way]) : live_find(live, address);
}

/* Likewise for live_remove. */
ALWAYS_INLINE bool live_remove_at(struct live_home home, uint64_t address,
                                  struct live_block *removed)
{
    unsigned way = live_usual_way(home, address);
    if (!home.bucket || way == LIVE_WAYS)
        return false;
    *removed = live_unpack(home.bucket->entries[way]);
    live_clear(home.bucket, way);
    return true;
}

ALWAYS_INLINE struct live_block live_remove(struct live *live, uint64_t address)
{
    struct live_block block;
    return live_remove_at(live_home(live, address), address, &block) ? block
                                                                     : live_take(live, address);
}

#endif
