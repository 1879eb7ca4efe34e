/* CPU samples of native code. */
#include "agent/core/sampling.h"
#include "agent/core/signal_x86_64.h"

#include <dlfcn.h>

static uintptr_t own_start, own_size;

/* Bounds a walk whose frames are all ours, and so are not counted. */
enum { MAX_STEPS = 2 * MAX_FRAMES };

struct sample_walk {
    struct walk *walk;
    unsigned steps;
};

static struct unwind_rule visit(void *context, uint64_t pc)
{
    struct sample_walk *sample = context;
    struct walk *walk = sample->walk;
    if (++sample->steps > MAX_STEPS || walk->depth == MAX_FRAMES)
        return (struct unwind_rule){.kind = UNWIND_END};
    if (pc - own_start < own_size)
        return modules_rule(pc);
    union code_point point = walk_code_point(walk, pc);
    if (!point.location)
        return (struct unwind_rule){.kind = UNWIND_END};
    walk->locations[walk->depth++] = point.location;
    return (struct unwind_rule){point.cfa_offset, (int16_t)(point.bp_words * 8), point.kind};
}

static uint64_t load(void *context, uint64_t address)
{
    struct walk *walk = ((struct sample_walk *)context)->walk;
    bool known = address - walk->readable_low < walk->readable_high - walk->readable_low;
    return known || walk_probe(walk, address) ? *(const uint64_t *)address : 0;
}

static uint32_t walk_context(struct stack_cache *cache, const ucontext_t *context, uint32_t thread,
                             uint32_t periods)
{
    (void)thread, (void)periods;
    struct walk *walk = &cache->walk;
    walk->depth = 0;
    /* The stack of the last sample may have been unmapped since. */
    walk->readable_low = walk->readable_high = 0;
    struct sample_walk sample = {walk, 0};
    unwind_interrupted(&(struct unwind_target){visit, load, NULL, &sample},
                       signal_registers(context));
    return stacks_intern(cache, walk->locations, walk->depth);
}

static void start(void)
{
    struct dl_find_object own;
    if (agent_runtime != RUNTIME_NATIVE || _dl_find_object((void *)start, &own) != 0)
        return;
    own_start = (uintptr_t)own.dlfo_map_start;
    own_size = (uintptr_t)own.dlfo_map_end - own_start;
    sampling_start(walk_context);
}

static const struct agent_part cpu_part = {.start = start};
REGISTER(agent_parts, cpu_part);
