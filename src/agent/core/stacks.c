#include "agent/core/stacks.h"

#include "agent/core/definitions.h"

#include <inttypes.h>

static PER_IMAGE struct map stack_ids; /* by caller and location */
static PER_IMAGE _Atomic uint64_t checked_count;
static PER_IMAGE _Atomic uint64_t differing_count;

static uint32_t extend(uint32_t caller, uint32_t location)
{
    uint64_t key = (uint64_t)caller << 32 | location;
    uint64_t stack = map_get(&stack_ids, key);
    if (stack || !location || stack_ids.count == MAX_STACKS)
        return (uint32_t)stack;
    struct event event = {.kind = EVENT_STACK, .field = {stack_ids.count + 1 - caller, location}};
    return (uint32_t)definitions_number(&stack_ids, key, &event);
}

uint32_t stacks_intern(struct stack_cache *cache, const uint32_t *locations, size_t depth)
{
    size_t done = 0;
    while (done < depth && done < cache->last_depth &&
           cache->last[done].location == locations[depth - 1 - done])
        done++;
    uint32_t stack = done ? cache->last[done - 1].stack : 0;
    if (done == depth)
        return stack;

    definitions_lock();
    for (; done < depth && (stack = extend(stack, locations[depth - 1 - done])); done++) {
        cache->last[done].location = locations[depth - 1 - done];
        cache->last[done].stack = stack;
    }
    definitions_unlock();
    cache->last_depth = done;
    return stack;
}

uint32_t stacks_capture_slowly(struct stack_cache *cache, const uint64_t *frame)
{
    struct host_state host = host_save();
    struct walk *walk = &cache->walk;
    uint64_t epoch = atomic_load(&modules_epoch);
    if (cache->epoch != epoch) {
        cache->epoch = epoch;
        memo_deinit(&cache->memo);
        map_deinit(&walk->code_points);
    }
    uint32_t stack =
        walk_stack(walk, frame) ? stacks_intern(cache, walk->locations, walk->depth) : 0;
    if (stack && walk->repeatable)
        memo_add(&cache->memo, frame, walk->checks, walk->check_count, stack);
    host_restore(host);
    return stack;
}

void stacks_check(struct stack_cache *cache, const uint64_t *frame, uint32_t stack)
{
    struct host_state host = host_save();
    struct walk *walk = &cache->walk;
    atomic_fetch_add(&checked_count, 1);
    if (!walk_stack_generally(walk, frame) ||
        stacks_intern(cache, walk->locations, walk->depth) != stack)
        atomic_fetch_add(&differing_count, 1);
    host_restore(host);
}

void stacks_report_checks(void)
{
    uint64_t differing = atomic_load(&differing_count);
    definitions_warn(differing > 0, 0,
                     "%" PRIu64 " of %" PRIu64 " stacks differed from the general unwinder's",
                     differing, atomic_load(&checked_count));
}
