#include "decode/profile/live.h"

#include <stdlib.h>
#include <string.h>

enum { MIN_ENTRIES = 4, MIN_SWEEP = 1024 };

static struct live_region *region_of(const struct map_entry *entry)
{
    return (struct live_region *)entry->value;
}

static void release(struct live_region *region)
{
    if (region && atomic_fetch_sub(&region->owners, 1) == 1)
        free(region);
}

static struct live_region *rebuild(const struct live_region *old)
{
    uint32_t capacity = MIN_ENTRIES;
    while (old && old->count > (capacity - 1) / 2)
        capacity *= 2;
    struct live_region *region = calloc(1, sizeof *region + capacity * sizeof(uint64_t));
    if (!region)
        return NULL;
    region->owners = 1;
    region->mask = capacity - 1;
    region->shift = (uint32_t)__builtin_clz(region->mask);
    if (!old)
        return region;
    region->count = old->count;
    region->huge_size = old->huge_size;
    for (uint32_t i = 0; i <= old->mask; i++) {
        if (old->entries[i])
            region->entries[live_probe(region, (uint16_t)old->entries[i])] = old->entries[i];
    }
    return region;
}

/* Drops the empty regions, and all those of the heap whose keys start with `dropped`. */
static void sweep(struct live *live, uint64_t dropped)
{
    memset(live->recent, 0, sizeof live->recent);
    MAP_EACH (&live->regions, entry) {
        /* A removal may move another entry here. */
        while (entry->value && (!region_of(entry)->count || entry->key >> 48 == dropped))
            release((struct live_region *)map_remove(&live->regions, entry->key));
    }
    live->sweep_at = 2 * live->regions.count + MIN_SWEEP;
}

struct live_region *live_find_region(struct live *live, uint64_t key, bool adding)
{
    struct live_region *region = (struct live_region *)map_get(&live->regions, key);
    if (!region && !adding)
        return NULL;
    if (!region && live->regions.count >= live->sweep_at)
        sweep(live, 0);
    if (!region || atomic_load(&region->owners) > 1 || (adding && live_is_full(region))) {
        struct live_region *fresh = rebuild(region);
        if (!fresh || !map_put(&live->regions, key, (uintptr_t)fresh)) {
            free(fresh);
            return NULL;
        }
        release(region);
        region = fresh;
    }
    *live_recent(live, key) = (struct live_recent){key, region, region->shift};
    return region;
}

bool live_share(struct live *live, struct live *copy)
{
    if (!map_copy(&live->regions, &copy->regions))
        return false;
    memset(live->recent, 0, sizeof live->recent);
    MAP_EACH (&live->regions, entry) {
        if (entry->value)
            atomic_fetch_add(&region_of(entry)->owners, 1);
    }
    return true;
}

static void visit_region(const struct map_entry *entry, uint64_t min_size, live_visitor *visit,
                         void *context)
{
    const struct live_region *region = region_of(entry);
    for (uint32_t i = 0; i <= region->mask; i++) {
        uint64_t packed = region->entries[i];
        if (packed && live_unpack(region, packed).size >= min_size)
            visit(context, entry->key << 16 | (uint16_t)packed, live_unpack(region, packed));
    }
}

void live_each(const struct live *live, uint32_t heap, live_visitor *visit, void *context)
{
    MAP_EACH (&live->regions, entry) {
        if (entry->value && entry->key >> 48 == heap + 1)
            visit_region(entry, 0, visit, context);
    }
}

void live_each_large(const struct live *live, live_visitor *visit, void *context)
{
    MAP_EACH (&live->regions, entry) {
        if (!entry->value || entry->key >> 48 != 1)
            continue;
        /* Such a block covers the whole of the next region, so none starts there. */
        const struct live_region *next =
            (struct live_region *)map_get(&live->regions, entry->key + 1);
        if (!next || !next->count)
            visit_region(entry, 2 << 16, visit, context);
    }
}

void live_drop_heap(struct live *live, uint32_t heap)
{
    sweep(live, heap + 1);
}

void live_deinit(struct live *live)
{
    MAP_EACH (&live->regions, entry)
        release(region_of(entry));
    map_deinit(&live->regions);
    memset(live, 0, sizeof *live);
}
