/* CPU samples of native code. */
#include "agent/core/sampling/sampling.h"
#include "agent/core/signal_x86_64.h"

static struct unwind_rule visit(void *context, uint64_t pc)
{
    struct walk *walk = context;
    union code_point point =
        walk->depth < WALK_MAX_DEPTH ? walk_code_point(walk, pc) : (union code_point){0};
    if (!point.location)
        return (struct unwind_rule){.kind = UNWIND_END};
    walk->locations[walk->depth++] = point.location;
    return (struct unwind_rule){point.cfa_offset, (int16_t)(point.bp_words * 8), point.kind};
}

static uint64_t load(void *context, uint64_t address)
{
    struct walk *walk = context;
    bool known = address - walk->readable_low < walk->readable_high - walk->readable_low;
    walk->is_lost = !known && !walk_probe(walk, address);
    return walk->is_lost ? 0 : *(const uint64_t *)address;
}

static uint32_t walk_context(struct stack_cache *cache, const ucontext_t *context, uint32_t thread,
                             uint32_t periods)
{
    (void)thread, (void)periods;
    struct walk *walk = cache->walk;
    walk->depth = 0;
    walk->is_lost = false;
    if (!unwind_interrupted(&(struct unwind_target){visit, load, NULL, walk},
                            signal_registers(context)))
        walk->is_lost = true;
    return walk_finish(walk) ? stacks_intern(cache, walk->locations, walk->depth) : 0;
}

static void start(void)
{
    if (agent_runtime == RUNTIME_NATIVE)
        sampling_start(walk_context);
}

const struct agent_part cpu_part = {.start = start};
