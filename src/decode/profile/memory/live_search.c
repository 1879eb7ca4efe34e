#include "decode/profile/memory/live_search.h"

enum { REGION_BYTES = 1 << 16, MAX_REGIONS_BACK = 4096 };

struct nearest {
    uint64_t limit, start;
    struct live_block block;
};

static void consider(void *context, uint64_t start, struct live_block block)
{
    struct nearest *nearest = context;
    if (start <= nearest->limit && start > nearest->start)
        *nearest = (struct nearest){nearest->limit, start, block};
}

struct live_block live_around(const struct live *live, uint64_t address, uint64_t *start)
{
    struct nearest nearest = {.limit = address};
    for (uint64_t back = 0; back < MAX_REGIONS_BACK && !nearest.start; back++)
        live_each_near(live, address - back * REGION_BYTES, consider, &nearest);
    *start = nearest.start;
    return address - nearest.start < nearest.block.size ? nearest.block : (struct live_block){0};
}
