#include "decode/profile/live_search.h"

enum { REGION_BYTES = 1 << 16, MAX_REGIONS_BACK = 4096 };

static const struct live_region *region_at(const struct live *live, uint64_t address)
{
    return (const struct live_region *)map_get(&live->regions, live_key(0, address));
}

struct live_block live_at(const struct live *live, uint64_t start)
{
    const struct live_region *region = region_at(live, start);
    return region ? live_unpack(region, region->entries[live_probe(region, (uint16_t)start)])
                  : (struct live_block){0};
}

struct live_block live_around(const struct live *live, uint64_t address, uint64_t *start)
{
    uint64_t base = address & -(uint64_t)REGION_BYTES;
    for (unsigned back = 0; live->regions.count && back < MAX_REGIONS_BACK; back++) {
        const struct live_region *region = region_at(live, base);
        uint64_t nearest = 0;
        for (uint32_t i = 0; region && i <= region->mask; i++) {
            uint64_t candidate = base | (uint16_t)region->entries[i];
            if (region->entries[i] && candidate <= address && candidate > nearest)
                nearest = candidate;
        }
        if (nearest) {
            struct live_block block = live_at(live, nearest);
            *start = nearest;
            return address - nearest < block.size ? block : (struct live_block){0};
        }
        base -= REGION_BYTES;
    }
    return (struct live_block){0};
}
