#include "agent/native/builtin/fast_hooks.h"

#include "agent/native/heap/allocator.h"
#include "agent/native/scan/reused.h"

#define PARAMETERS                                                                                 \
    uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, const struct entry *entry
#define ARGUMENTS a, b, c, d, e, entry

ALWAYS_INLINE uintptr_t call_real(PARAMETERS)
{
    return ((fast_hook *)entry->address)(ARGUMENTS);
}

/* A layer beneath must not record the call, or give it a second chance of being sampled. */
ALWAYS_INLINE uintptr_t delegate(PARAMETERS)
{
    thread_set_state(THREAD_DELEGATING);
    uintptr_t result = call_real(ARGUMENTS);
    thread_leave();
    return result;
}

static NOINLINE uintptr_t call_general_hook(PARAMETERS)
{
    return entry_hook_call(entry, (uintptr_t[]){a, b, c, d, e, 0}, __builtin_frame_address(0));
}

ALWAYS_INLINE bool is_plain(uint32_t mode)
{
    return LIKELY((mode & (MODE_FREES | MODE_ATTENTION)) == MODE_FREES) &&
           LIKELY(thread_slot.state == THREAD_OUTSIDE) &&
           LIKELY(!atomic_load_explicit(&reused_clears_entries, memory_order_relaxed));
}

#define DEFINE_ALLOCATE(size)                                                                      \
    static uintptr_t allocate_##size(PARAMETERS)                                                   \
    {                                                                                              \
        if (!is_plain(agent_mode()))                                                               \
            return call_general_hook(ARGUMENTS);                                                   \
        entry_last_block =                                                                         \
            allocator_wants(size)                                                                  \
                ? ALLOCATOR_RECORDED(entry->point->name, size, (void *)call_real(ARGUMENTS))       \
                : (void *)delegate(ARGUMENTS);                                                     \
        return (uintptr_t)entry_last_block;                                                        \
    }

#define DEFINE_FREE(block)                                                                         \
    static uintptr_t free_##block(PARAMETERS)                                                      \
    {                                                                                              \
        uint32_t mode = agent_mode();                                                              \
        if (!is_plain(mode))                                                                       \
            return call_general_hook(ARGUMENTS);                                                   \
        if (allocator_wants_free((void *)(block), mode))                                           \
            allocator_record_free((void *)(block), mode);                                          \
        return delegate(ARGUMENTS);                                                                \
    }

DEFINE_ALLOCATE(a)
DEFINE_ALLOCATE(b)
DEFINE_ALLOCATE(c)
DEFINE_FREE(a)
DEFINE_FREE(b)

/* Not delegated, since what a new_handler does is the program's own doing. */
static uintptr_t new_a(PARAMETERS)
{
    if (!is_plain(agent_mode()))
        return call_general_hook(ARGUMENTS);
    entry_last_block = NULL;
    void *block = (void *)call_real(ARGUMENTS);
    if (block != entry_last_block && block && allocator_wants(a))
        ALLOCATOR_RECORDED(entry->point->name, a, block);
    entry_last_block = block;
    return (uintptr_t)block;
}

fast_hook *fast_hook_for(const struct entry_point *point)
{
    static fast_hook *const allocating[] = {NULL, allocate_a, allocate_b, allocate_c};
    static fast_hook *const freeing[] = {NULL, free_a, free_b};
    if (point->is_indirect || point->count)
        return NULL;
    if (point->action == ENTRY_ALLOCATE && point->size < ARRAY_SIZE(allocating))
        return allocating[point->size];
    if (point->action == ENTRY_FREE && point->block < ARRAY_SIZE(freeing))
        return freeing[point->block];
    return point->action == ENTRY_NEW && point->size == 1 ? new_a : NULL;
}
