/* The blocks that a program reports from its own pool allocators. They are never sampled. */
#include "decode/profile/allocs.h"
#include "decode/profile/process.h"
#include "decode/profile/stacks.h"
#include "decode/profile/texts.h"
#include "decode/profile/threads.h"

static struct pool_row *pool_of(struct allocs *allocs, uint32_t heap)
{
    return ARRAY_AT(&allocs->pools, struct pool_row, heap - 1);
}

/* By name, so that a forked child finds the pools that it inherited. */
static void define(struct profile *profile, const struct event *event)
{
    struct allocs *allocs = profile->allocs;
    uint64_t name = texts_add_event(profile, event);
    uint32_t heap = 1;
    while (heap <= allocs->pools.count && pool_of(allocs, heap)->name != name)
        heap++;
    if (event->field[POOL_ID] > MAX_POOLS || heap > MAX_POOLS ||
        !array_reach(&allocs->pools, sizeof(struct pool_row), heap - 1))
        return;
    pool_of(allocs, heap)->name = name;
    allocs->pool_heaps[event->field[POOL_ID]] = heap;
}

static void forget(struct allocs *allocs, uint32_t heap, struct live_block block)
{
    if (!block.site)
        return;
    struct site_row *site = ARRAY_AT(&allocs->sites, struct site_row, block.site);
    site->live_count--;
    site->live_bytes -= block.size;
    pool_of(allocs, heap)->live_bytes -= block.size;
}

static void allocate(struct profile *profile, uint32_t heap, const struct event *event)
{
    struct allocs *allocs = profile->allocs;
    struct site_key key = {.stack = stacks_id(profile->stacks, event->field[ALLOC_STACK]),
                           .thread = threads_row(event->thread),
                           .heap = heap};
    struct live_block block = {event->field[ALLOC_SIZE], allocs_site(profile, key)};
    struct live_block old;
    if (!block.site || !live_add(&allocs->live, heap, event->field[ALLOC_ADDRESS], block, &old)) {
        profile->process->row.out_of_memory = true;
        return;
    }
    forget(allocs, heap, old);
    struct site_row *site = ARRAY_AT(&allocs->sites, struct site_row, block.site);
    site->count++;
    site->bytes += block.size;
    site->live_count++;
    site->live_bytes += block.size;
    struct pool_row *pool = pool_of(allocs, heap);
    pool->live_bytes += block.size;
    pool->peak_bytes = MAX(pool->live_bytes, pool->peak_bytes);
}

static void reset(struct allocs *allocs, uint32_t heap)
{
    for (size_t id = 0; id < allocs->sites.count; id++) {
        struct site_row *site = ARRAY_AT(&allocs->sites, struct site_row, id);
        if (ARRAY_AT(&allocs->site_keys, struct site_key, id)->heap == heap)
            site->live_count = site->live_bytes = 0;
    }
    pool_of(allocs, heap)->live_bytes = 0;
    live_drop_heap(&allocs->live, heap);
}

static void apply(struct profile *profile, void *state, const struct event *event)
{
    (void)state;
    struct allocs *allocs = profile->allocs;
    if (event->kind == EVENT_POOL) {
        define(profile, event);
        return;
    }
    uint64_t id = event->field[event->kind == EVENT_POOL_ALLOC  ? POOL_ALLOC_POOL
                               : event->kind == EVENT_POOL_FREE ? POOL_FREE_POOL
                                                                : POOL_ID];
    uint32_t heap = id <= MAX_POOLS ? allocs->pool_heaps[id] : 0;
    if (heap && event->kind == EVENT_POOL_ALLOC)
        allocate(profile, heap, event);
    else if (heap && event->kind == EVENT_POOL_FREE)
        forget(allocs, heap, live_remove(&allocs->live, heap, event->field[FREE_ADDRESS]));
    else if (heap)
        reset(allocs, heap);
}

static const struct table_info no_tables[] = {{0}};
static const struct part pools_part = {1, no_tables, EVENT_POOL, EVENT_POOL_RESET, .apply = apply};
REGISTER(profile_parts, pools_part);
