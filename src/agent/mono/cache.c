#include "agent/mono/cache.h"

#include "agent/mono/runtime.h"
#include "common/memory.h"

/* Most of it is room for deep stacks. Pages that a block has grown by cost nothing until used. */
static struct managed_cache *create(void)
{
    void *page = memory_get(PAGE_BYTES);
    void *cache = page ? memory_grow(page, PAGE_BYTES, sizeof(struct managed_cache)) : NULL;
    if (!cache)
        memory_put(page, PAGE_BYTES);
    return cache;
}

struct thread *cache_renew(struct thread *thread)
{
    struct host_state host = host_save();
    if (!thread->managed)
        thread->managed = create();
    struct managed_cache *cache = thread->managed;
    if (cache) {
        cache->epoch = atomic_load(&modules_epoch);
        map_deinit(&cache->rules);
        map_deinit(&cache->locations);
        map_deinit(&cache->lines);
        map_deinit(&cache->instances);
        map_deinit(&cache->shapes);
        map_deinit(&cache->stacks);
        cache->trail.last = 0;
        cache->has_lines = mono_debug_enabled();
    } else {
        atomic_fetch_add(&agent_control->missed_events, 1);
        thread_leave();
    }
    host_restore(host);
    return cache ? thread : NULL;
}
