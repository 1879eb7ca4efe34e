#include "decode/profile/allocs.h"

#include "common/hash.h"
#include "decode/profile/process.h"
#include "decode/profile/stacks.h"
#include "decode/profile/threads.h"

#include <stdlib.h>

/* Leaves room for each thread's and pool's overflow site, which has no stack. */
enum { MAX_SITES_WITH_STACKS = LIVE_MAX_SITES - (1 << 20) };

/* With fewer sites than this, they stay in the cache without help. */
enum { LOOKAHEAD = 8, FEW_SITES = 2048 };

struct resizing {
    struct live_block block;
    bool was_temporary;
};

uint64_t allocs_whole(const struct profile *profile, uint64_t count)
{
    uint64_t half = 1U << (ALLOCS_FRACTION_BITS - 1);
    return profile->process->row.sample_bytes ? (count + half) >> ALLOCS_FRACTION_BITS : count;
}

uint32_t allocs_site(struct profile *profile, struct site_key key)
{
    struct allocs *allocs = profile->allocs;
    uint64_t hash = hash_bytes(&key, sizeof key, 0);
    uint64_t id = map_get(&allocs->site_ids, hash);
    if (!id && allocs->sites.count >= MAX_SITES_WITH_STACKS) {
        process_warn(profile, false, "there are too many sites; the rest have no stack");
        key.stack = key.type = 0;
        hash = hash_bytes(&key, sizeof key, 0);
        id = map_get(&allocs->site_ids, hash);
    }
    if (id)
        return (uint32_t)id;

    id = allocs->sites.count ? allocs->sites.count : 1;
    if (id >= LIVE_MAX_SITES || !array_reach(&allocs->site_keys, sizeof key, id) ||
        !array_reach(&allocs->sizes, sizeof(struct thread_sizes), key.thread) ||
        !array_reach(&allocs->last_blocks, sizeof(uint64_t), key.thread) ||
        !array_reach(&allocs->sites, sizeof(struct site_row), id) ||
        !map_put(&allocs->site_ids, hash, id)) {
        profile->process->row.out_of_memory = true;
        return 0;
    }
    *ARRAY_AT(&allocs->site_keys, struct site_key, id) = key;
    return (uint32_t)id;
}

ALWAYS_INLINE uint64_t caller_of(const struct event *event)
{
    return event->field[ALLOC_STACK] << 16 | threads_row(event->thread);
}

static NOINLINE uint32_t remember_site(struct profile *profile, const struct event *event)
{
    struct site_key key = {.stack = stacks_id(profile->stacks, event->field[ALLOC_STACK]),
                           .thread = threads_row(event->thread)};
    uint32_t site = allocs_site(profile, key);
    struct map *known = &profile->allocs->sites_by_caller;
    if (site && key.stack && known->count < LIVE_MAX_SITES)
        map_put(known, caller_of(event), site);
    return site;
}

ALWAYS_INLINE struct site_row *site_to_change(struct allocs *allocs, uint32_t id)
{
    struct site_row *site = ARRAY_AT(&allocs->sites, struct site_row, id);
    bool stale = site->peak_number != allocs->totals.peak_number;
    site->peak_count = stale ? site->live_count : site->peak_count;
    site->peak_bytes = stale ? site->live_bytes : site->peak_bytes;
    site->peak_number = allocs->totals.peak_number;
    return site;
}

ALWAYS_INLINE struct site_row *subtract(struct allocs *allocs, uint32_t id, struct weight weight)
{
    struct site_row *site = site_to_change(allocs, id);
    site->live_count -= weight.count;
    site->live_bytes -= weight.bytes;
    allocs->totals.live_bytes -= weight.bytes;
    allocs->totals.overhead_bytes -= weight.overhead;
    return site;
}

/* Makes a block live. NULL when out of memory. */
ALWAYS_INLINE struct site_row *add(struct profile *profile, const struct event *event,
                                   struct live_block block, struct weight weight)
{
    struct allocs *allocs = profile->allocs;
    struct live_block old;
    if (UNLIKELY(!block.site || !live_add(&allocs->live, 0, event->field[0], block, &old))) {
        profile->process->row.out_of_memory = true;
        return NULL;
    }
    if (UNLIKELY(old.site)) {
        allocs->totals.unseen_frees++;
        subtract(allocs, old.site, allocs_weigh(old.size, profile->process->row.sample_bytes));
    }
    struct site_row *site = site_to_change(allocs, block.site);
    site->live_count += weight.count;
    site->live_bytes += weight.bytes;
    allocs->totals.live_bytes += weight.bytes;
    allocs->totals.overhead_bytes += weight.overhead;
    if (allocs->totals.live_bytes <= allocs->totals.high_bytes)
        return site;
    allocs->totals.high_bytes = allocs->totals.live_bytes;
    if (allocs->totals.live_bytes > allocs->totals.peak_bytes) {
        allocs->totals.peak_overhead_bytes = allocs->totals.overhead_bytes;
        allocs->totals.peak_bytes = allocs->totals.live_bytes;
        allocs->totals.peak_time_ns = event->time;
        allocs->totals.peak_number++;
    }
    return site;
}

ALWAYS_INLINE void set_last_block(struct profile *profile, uint32_t thread, uint64_t address)
{
    if (LIKELY(thread < THREADS_OTHERS))
        *ARRAY_AT(&profile->allocs->last_blocks, uint64_t, thread) = address;
    else if (address)
        profile_map_put(profile, &profile->allocs->other_blocks, thread, address);
}

ALWAYS_INLINE void allocate(struct profile *profile, const struct event *event)
{
    struct allocs *allocs = profile->allocs;
    uint32_t thread = threads_row(event->thread);
    struct live_block block = {event->field[ALLOC_SIZE],
                               (uint32_t)map_get(&allocs->sites_by_caller, caller_of(event))};
    if (UNLIKELY(!block.site))
        block.site = remember_site(profile, event);
    struct weight weight = allocs_weigh(block.size, profile->process->row.sample_bytes);
    struct site_row *site = add(profile, event, block, weight);
    if (UNLIKELY(!site))
        return;
    allocs_count(allocs, site, thread, block.size, weight);
    set_last_block(profile, event->thread, event->field[ALLOC_ADDRESS]);
}

ALWAYS_INLINE bool is_temporary(const struct allocs *allocs, const struct event *event,
                                uint32_t site)
{
    uint32_t thread = threads_row(event->thread);
    if (thread >= allocs->last_blocks.count)
        return false;
    uint64_t last = LIKELY(thread < THREADS_OTHERS)
                        ? *ARRAY_AT(&allocs->last_blocks, uint64_t, thread)
                        : map_get(&allocs->other_blocks, event->thread);
    /* Another thread may have freed that block and been given its address. */
    return last == event->field[FREE_ADDRESS] &&
           ARRAY_AT(&allocs->site_keys, struct site_key, site)->thread == thread;
}

ALWAYS_INLINE struct resizing release(struct profile *profile, const struct event *event, bool late)
{
    struct allocs *allocs = profile->allocs;
    struct resizing freed = {live_remove(&allocs->live, 0, event->field[FREE_ADDRESS]), false};
    if (UNLIKELY(!freed.block.site))
        return freed;
    struct weight weight = allocs_weigh(freed.block.size, profile->process->row.sample_bytes);
    struct site_row *site = subtract(allocs, freed.block.site, weight);
    freed.was_temporary = !late && is_temporary(allocs, event, freed.block.site);
    site->temporary_count += freed.was_temporary ? weight.count : 0;
    return freed;
}

/* In two stages, since a site's place is known only once its entry in the map has come. */
ALWAYS_INLINE void prefetch_sites(const struct allocs *allocs, const struct event *near)
{
    const struct map *known = &allocs->sites_by_caller;
    const struct event *far = near + LOOKAHEAD;
    if (far->kind == EVENT_ALLOC)
        __builtin_prefetch(map_home(known, caller_of(far)));
    if (near->kind == EVENT_ALLOC)
        __builtin_prefetch(
            ARRAY_AT(&allocs->sites, struct site_row, map_home(known, caller_of(near))->value));
}

size_t allocs_apply_run(struct profile *profile, const struct event *events, size_t count)
{
    struct allocs *allocs = profile->allocs;
    bool many_sites = allocs->sites_by_caller.count > FEW_SITES;
    for (size_t i = 0; i < count; i++) {
        if (i + 2 * LOOKAHEAD < count) {
            /* For another kind the field is no address, which costs only a look at `recent`. */
            live_prefetch(&allocs->live, events[i + 2 * LOOKAHEAD].field[0]);
            if (many_sites)
                prefetch_sites(allocs, &events[i + LOOKAHEAD]);
        }
        if (events[i].kind == EVENT_ALLOC)
            allocate(profile, &events[i]);
        else if (events[i].kind == EVENT_FREE)
            release(profile, &events[i], false);
        else
            return i;
        process_count(profile->process, &events[i]);
    }
    return count;
}

static void begin_resize(struct profile *profile, const struct event *event)
{
    struct map *resizing = &profile->allocs->resizing;
    struct resizing *slot = (struct resizing *)map_get(resizing, event->thread);
    if (!slot && (slot = malloc(sizeof *slot)) &&
        !profile_map_put(profile, resizing, event->thread, (uintptr_t)slot)) {
        free(slot);
        slot = NULL;
    }
    struct resizing freed = release(profile, event, event->field[REALLOC_FREE_IS_LATE]);
    if (slot)
        *slot = freed;
}

static void undo_resize(struct profile *profile, const struct event *event)
{
    struct resizing *freed = (struct resizing *)map_get(&profile->allocs->resizing, event->thread);
    if (!freed || !freed->block.site)
        return;
    struct weight weight = allocs_weigh(freed->block.size, profile->process->row.sample_bytes);
    struct site_row *site = add(profile, event, freed->block, weight);
    if (site && freed->was_temporary)
        site->temporary_count -= weight.count;
    freed->block.site = 0;
}

static void apply(struct profile *profile, void *state, const struct event *event)
{
    struct allocs *allocs = state;
    switch (event->kind) {
    case EVENT_REALLOC:
        allocate(profile, event);
        break;
    case EVENT_FREE_LATE:
        release(profile, event, true);
        break;
    case EVENT_REALLOC_FREE:
        begin_resize(profile, event);
        break;
    case EVENT_REALLOC_FAILED:
        undo_resize(profile, event);
        break;
    case EVENT_THREAD_END:
        map_remove(&allocs->other_blocks, event->thread);
        free((void *)map_remove(&allocs->resizing, event->thread));
        break;
    default:
        break;
    }
}

static void inherit(struct profile *child, void *state, void *parent_state)
{
    struct allocs *allocs = state;
    struct allocs *parent = parent_state;
    ARRAY_EACH (&allocs->site_keys, struct site_key, key) {
        key->thread = 0;
        key->inherited = true;
    }
    ARRAY_EACH (&allocs->sites, struct site_row, site)
        *site = (struct site_row){.live_count = site->live_count, .live_bytes = site->live_bytes};
    ARRAY_EACH (&allocs->pools, struct pool_row, pool)
        pool->peak_bytes = pool->live_bytes;
    uint64_t live_bytes = parent->totals.live_bytes;
    allocs->totals = (struct alloc_totals){live_bytes, live_bytes, .peak_number = 1};
    allocs->totals.overhead_bytes = parent->totals.overhead_bytes;
    allocs->totals.peak_overhead_bytes = parent->totals.overhead_bytes;
    if (!live_share(&parent->live, &allocs->live))
        child->process->row.out_of_memory = true;
}

static void deinit(void *state)
{
    struct allocs *allocs = state;
    live_deinit(&allocs->live);
    map_deinit(&allocs->site_ids);
    map_deinit(&allocs->sites_by_caller);
    array_deinit(&allocs->last_blocks);
    map_deinit(&allocs->other_blocks);
    MAP_EACH (&allocs->resizing, entry)
        free((void *)entry->value);
    map_deinit(&allocs->resizing);
}

static const struct table_info tables[] = {
    TABLE("alloc", struct allocs, totals, struct alloc_totals, TABLE_SINGLE),
    TABLE("alloc.keys", struct allocs, site_keys, struct site_key, TABLE_INHERITED),
    TABLE("alloc.sites", struct allocs, sites, struct site_row, TABLE_INHERITED),
    TABLE("alloc.sizes", struct allocs, sizes, struct thread_sizes, 0),
    TABLE("alloc.pools", struct allocs, pools, struct pool_row, TABLE_INHERITED),
    {0},
};

const struct part allocs_part = {sizeof(struct allocs), tables,         EVENT_THREAD_END,
                                 EVENT_REALLOC_FAILED,  .apply = apply, .inherit = inherit,
                                 .deinit = deinit};
REGISTER(profile_parts, allocs_part);
