#include "decode/profile/memory/live.h"

#include <stdlib.h>
#include <string.h>

enum { MIN_SWEEP = 64, BUCKETS_FOR_EACH_DISPLACED = 8, MIN_LOAD_TO_GROW = 2, FIRST_LOAD = 6 };
enum { SHORTCUTS_FOR_EACH_REGION = 2, MIN_SHORTCUTS = 8, LOOKAHEAD = 32 };

static struct live_region *region_of(const struct map_entry *entry)
{
    return (struct live_region *)entry->value;
}

static struct live_region *region_at(const struct live_shard *shard, uint64_t key)
{
    return (struct live_region *)map_get(&shard->regions, key);
}

static const struct live_shard *shard_of(const struct live *live, uint64_t key)
{
    return &live->shards[live_shard_index(key)];
}

static void release(struct live_region *region)
{
    if (region && atomic_fetch_sub(&region->owners, 1) == 1)
        free(region);
}

size_t live_count(const struct live_region *region)
{
    size_t count = 0;
    for (uint32_t i = 0; region && i < region->bucket_count; i++)
        count += (size_t)__builtin_popcountll(region->buckets[i].tags & LIVE_TAG_BITS);
    return count;
}

static bool is_empty(const struct live_region *region)
{
    for (uint32_t i = 0; region && i < region->bucket_count; i++) {
        if (region->buckets[i].tags & LIVE_TAG_BITS)
            return false;
    }
    return true;
}

static struct live_bucket *bucket_after(struct live_region *region, uint64_t hash, uint32_t steps)
{
    return &region->buckets[((hash >> 32) + steps) & (region->bucket_count - 1)];
}

/* An entry's place: how far it is from its own bucket, and its way, or LIVE_WAYS if it is absent.
 */
struct place {
    uint32_t steps;
    unsigned way;
    struct live_bucket *bucket;
};

static struct place locate(struct live_region *region, uint64_t address)
{
    uint64_t hash = live_hash(region ? region->bucket_count : 0, address);
    for (uint32_t steps = 0; region && steps < region->bucket_count; steps++) {
        struct live_bucket *bucket = bucket_after(region, hash, steps);
        for (uint64_t ways = live_matches(bucket->tags, live_tag(hash)); ways; ways &= ways - 1) {
            if ((uint16_t)bucket->entries[live_first_way(ways)] == (uint16_t)address)
                return (struct place){steps, live_first_way(ways), bucket};
        }
        if (bucket->tags < LIVE_PASSED)
            break;
    }
    return (struct place){.way = LIVE_WAYS};
}

/* A count that has reached the top stays there, since it may stand for more. */
static void count_passes(struct live_region *region, uint64_t hash, uint32_t steps, int change)
{
    region->displaced += steps ? (uint32_t)change : 0;
    while (steps--) {
        uint64_t *tags = &bucket_after(region, hash, steps)->tags;
        *tags += *tags / LIVE_PASSED < UINT8_MAX ? (uint64_t)change * LIVE_PASSED : 0;
    }
}

/* For an entry that is absent. False if the region is full. */
static bool insert(struct live_region *region, uint64_t entry)
{
    uint64_t hash = live_hash(region->bucket_count, entry);
    for (uint32_t steps = 0; steps < region->bucket_count; steps++) {
        struct live_bucket *bucket = bucket_after(region, hash, steps);
        if (~bucket->tags & LIVE_TAG_BITS) {
            live_fill(bucket, live_tag(hash), entry);
            count_passes(region, hash, steps, 1);
            return true;
        }
    }
    return false;
}

static void forget_shortcuts(struct live_shard *shard)
{
    shard->moves++;
    free(shard->shortcuts);
    shard->shortcuts = NULL;
    shard->shortcut_count = 0;
}

/* A map holds each of its regions once, however many own the map. */
static void release_map(struct map regions, _Atomic size_t *owners)
{
    if (owners && atomic_fetch_sub(owners, 1) > 1)
        return;
    MAP_EACH (&regions, entry)
        release(region_of(entry));
    map_deinit(&regions);
    free((void *)owners);
}

/* Due before the map or any of its regions changes. False when out of memory. */
static bool own_map(struct live_shard *shard)
{
    if (!shard->map_owners || atomic_load(shard->map_owners) == 1)
        return true;
    struct map copy;
    if (!map_copy(&shard->regions, &copy))
        return false;
    MAP_EACH (&copy, entry) {
        if (entry->value)
            atomic_fetch_add(&region_of(entry)->owners, 1);
    }
    release_map(shard->regions, shard->map_owners);
    shard->regions = copy;
    shard->map_owners = NULL;
    return true;
}

/* Drops the empty regions. */
static void sweep(struct live_shard *shard)
{
    forget_shortcuts(shard);
    MAP_EACH (&shard->regions, entry) {
        /* A removal may move another entry here. */
        while (entry->value && is_empty(region_of(entry)))
            release((struct live_region *)map_remove(&shard->regions, entry->key));
    }
    shard->sweep_at = 2 * shard->regions.count + MIN_SWEEP;
}

static struct live_region *use(struct live_shard *shard, uint64_t key, struct live_region *region)
{
    if (shard->shortcut_count < SHORTCUTS_FOR_EACH_REGION * shard->regions.count) {
        forget_shortcuts(shard);
        size_t count = MIN_SHORTCUTS;
        while (count < 2 * SHORTCUTS_FOR_EACH_REGION * shard->regions.count)
            count *= 2;
        shard->shortcuts = calloc(count, sizeof *shard->shortcuts);
        shard->shortcut_count = shard->shortcuts ? count : 0;
    }
    if (shard->shortcuts)
        *live_shortcut(shard, key) = (struct live_shortcut){key, region, region->bucket_count};
    return region;
}

/* Puts a copy of `old`, which may be NULL, in its place. NULL when out of memory. */
static struct live_region *rebuild(struct live_shard *shard, uint64_t key, struct live_region *old,
                                   uint32_t bucket_count)
{
    size_t size = sizeof *old + bucket_count * sizeof *old->buckets;
    struct live_region *region = aligned_alloc(alignof(struct live_region), size);
    if (!region || !map_put(&shard->regions, key, (uintptr_t)region)) {
        free(region);
        return NULL;
    }
    memset(region, 0, size);
    region->owners = 1;
    region->bucket_count = bucket_count;
    for (uint32_t i = 0; old && i < old->bucket_count; i++) {
        const struct live_bucket *bucket = &old->buckets[i];
        for (uint64_t ways = bucket->tags & LIVE_TAG_BITS; ways; ways &= ways - 1)
            insert(region, bucket->entries[live_first_way(ways)]);
    }
    release(old);
    shard->moves += old != NULL;
    return use(shard, key, region);
}

/* NULL if it is absent, or shared while memory has run out. */
static struct live_region *region_to_change(struct live_shard *shard, uint64_t key)
{
    if (shard->shortcuts && live_shortcut(shard, key)->key == key)
        return live_shortcut(shard, key)->region;
    struct live_region *region = region_at(shard, key);
    if (region && !own_map(shard))
        return NULL;
    if (region && atomic_load(&region->owners) > 1)
        return rebuild(shard, key, region, region->bucket_count);
    return region ? use(shard, key, region) : NULL;
}

static struct live_block block_of(const struct live_shard *shard, uint64_t address, uint64_t entry)
{
    struct live_block block = live_unpack(entry);
    if (block.size == LIVE_HUGE)
        block.size = map_get(&shard->huge_sizes, address);
    return block;
}

struct live_block live_find(const struct live *live, uint64_t address)
{
    const struct live_shard *shard = shard_of(live, live_key(address));
    struct place place = locate(region_at(shard, live_key(address)), address);
    return place.bucket ? block_of(shard, address, place.bucket->entries[place.way])
                        : (struct live_block){0};
}

struct live_block live_take(struct live *live, uint64_t address)
{
    struct live_shard *shard = &live->shards[live_shard_index(live_key(address))];
    struct live_region *region = region_to_change(shard, live_key(address));
    struct place place = locate(region, address);
    if (!place.bucket)
        return (struct live_block){0};
    struct live_block block = block_of(shard, address, place.bucket->entries[place.way]);
    live_clear(place.bucket, place.way);
    if (block.size >= LIVE_HUGE)
        map_remove(&shard->huge_sizes, address);
    count_passes(region, live_hash(region->bucket_count, address), place.steps, -1);
    return block;
}

static bool is_crowded(const struct live_region *region)
{
    return region->displaced > region->bucket_count / BUCKETS_FOR_EACH_DISPLACED &&
           live_count(region) > (size_t)MIN_LOAD_TO_GROW * region->bucket_count;
}

/*
 * A heap is much the same from one place to the next, so this saves most regions from growing. It
 * looks within the shard, since other threads may be changing the nearer ones.
 */
static uint32_t first_bucket_count(const struct live_shard *shard, uint64_t key)
{
    size_t nearby = live_count(region_at(shard, key - LIVE_SHARDS));
    uint32_t count = 1;
    while (count * FIRST_LOAD < nearby)
        count *= 2;
    return count;
}

bool live_put(struct live *live, uint64_t address, struct live_block block,
              struct live_block *replaced)
{
    uint64_t key = live_key(address);
    struct live_shard *shard = &live->shards[live_shard_index(key)];
    *replaced = live_take(live, address);
    struct live_region *region = region_to_change(shard, key);
    if (!region && !region_at(shard, key) && own_map(shard)) {
        if (shard->regions.count >= shard->sweep_at)
            sweep(shard);
        region = rebuild(shard, key, NULL, first_bucket_count(shard, key));
    }
    if (!region || (block.size >= LIVE_HUGE && !map_put(&shard->huge_sizes, address, block.size)))
        return false;
    block.size = MIN(block.size, LIVE_HUGE);
    uint64_t entry = live_pack(address, block);
    if (!is_crowded(region) && insert(region, entry))
        return true;
    region = rebuild(shard, key, region, 2 * region->bucket_count);
    return region && insert(region, entry);
}

/* The usual cases, with masks in place of a branch on whether it adds or removes. */
ALWAYS_INLINE bool exchange_at_home(struct live_home home, struct live_change *change)
{
    uint64_t adds = -(uint64_t)(change->block.site != 0);
    uint64_t tags = home.bucket->tags;
    uint64_t matches = live_matches(tags, home.tag);
    uint64_t ways = (matches & ~adds) | (~tags & LIVE_TAG_BITS & adds);
    if (UNLIKELY(!ways))
        return false;
    unsigned way = live_first_way(ways);
    uint64_t entry = home.bucket->entries[way];
    struct live_block old = live_unpack(entry);
    uint64_t doubts =
        ((matches | tags / LIVE_PASSED) & adds) | ((uint16_t)(entry ^ change->address) & ~adds);
    if (UNLIKELY(doubts) || UNLIKELY((old.size | change->block.size) >= LIVE_HUGE))
        return false;
    /* The way's tag is this one or none, and becomes the other. */
    home.bucket->tags = tags ^ home.tag << 8 * way;
    home.bucket->entries[way] = live_pack(change->address, change->block) & adds;
    change->block.size = old.size;
    change->block.site = old.site;
    return true;
}

NOINLINE bool live_exchange_one(struct live *live, struct live_change *change, bool *fits)
{
    const struct live_shard *shard = shard_of(live, live_key(change->address));
    size_t moves = shard->moves;
    if (change->block.site)
        *fits &= live_add(live, change->address, change->block, &change->block);
    else
        change->block = live_remove(live, change->address);
    return shard->moves == moves;
}

bool live_exchange(struct live *live, struct live_change *changes, size_t count)
{
    bool fits = true;
    for (size_t done = 0, next; done < count; done += next) {
        struct live_home homes[LOOKAHEAD];
        size_t ahead = MIN(count - done, LOOKAHEAD);
        for (size_t i = 0; i < ahead; i++) {
            homes[i] = live_home(live, changes[done + i].address);
            __builtin_prefetch(homes[i].bucket);
        }
        for (next = 0; next < ahead;) {
            struct live_home home = homes[next];
            struct live_change *change = &changes[done + next++];
            if (UNLIKELY(!home.bucket || !exchange_at_home(home, change)) &&
                !live_exchange_one(live, change, &fits))
                break;
        }
    }
    return fits;
}

static bool share_shard(struct live_shard *shard, struct live_shard *copy)
{
    if (!map_copy(&shard->huge_sizes, &copy->huge_sizes))
        return false;
    if (!shard->map_owners) {
        if (!(shard->map_owners = malloc(sizeof *shard->map_owners)))
            return false;
        atomic_init(shard->map_owners, 1);
    }
    forget_shortcuts(shard);
    atomic_fetch_add(shard->map_owners, 1);
    copy->regions = shard->regions;
    copy->map_owners = shard->map_owners;
    return true;
}

bool live_share(struct live *live, struct live *copy)
{
    bool fits = true;
    for (size_t i = 0; fits && i < LIVE_SHARDS; i++)
        fits = share_shard(&live->shards[i], &copy->shards[i]);
    return fits;
}

static void visit_region(const struct live *live, uint64_t key, uint64_t min_size,
                         live_visitor *visit, void *context)
{
    const struct live_shard *shard = shard_of(live, key);
    const struct live_region *region = region_at(shard, key);
    for (uint32_t i = 0; region && i < region->bucket_count; i++) {
        const struct live_bucket *bucket = &region->buckets[i];
        for (uint64_t ways = bucket->tags & LIVE_TAG_BITS; ways; ways &= ways - 1) {
            uint64_t entry = bucket->entries[live_first_way(ways)];
            uint64_t address = key << 16 | (uint16_t)entry;
            if (live_unpack(entry).size >= min_size)
                visit(context, address, block_of(shard, address, entry));
        }
    }
}

void live_each(const struct live *live, live_visitor *visit, void *context)
{
    LIVE_EACH_REGION (live, entry) {
        if (entry->value)
            visit_region(live, entry->key, 0, visit, context);
    }
}

void live_each_near(const struct live *live, uint64_t address, live_visitor *visit, void *context)
{
    visit_region(live, live_key(address), 0, visit, context);
}

bool live_is_empty_near(const struct live *live, uint64_t address)
{
    return is_empty(region_at(shard_of(live, live_key(address)), live_key(address)));
}

void live_each_large(const struct live *live, live_visitor *visit, void *context)
{
    LIVE_EACH_REGION (live, entry) {
        /* Such a block covers the whole of the next region, so none starts there. */
        if (entry->value && live_is_empty_near(live, (entry->key + 1) << 16))
            visit_region(live, entry->key, 2 << 16, visit, context);
    }
}

void live_deinit(struct live *live)
{
    for (struct live_shard *shard = live->shards; shard < live->shards + LIVE_SHARDS; shard++) {
        release_map(shard->regions, shard->map_owners);
        map_deinit(&shard->huge_sizes);
        free(shard->shortcuts);
    }
    *live = (struct live){0};
}
