#include "agent/native/builtin/fast_hooks.h"

#include "agent/native/heap/allocator.h"
#include "agent/native/scan/reused.h"

#include <string.h>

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

/* `passed` are the arguments that the function needs. Each one is kept through the recording. */
#define DEFINE_ALLOCATE(hook, size, passed)                                                        \
    static uintptr_t hook(PARAMETERS)                                                              \
    {                                                                                              \
        if (!is_plain(agent_mode()))                                                               \
            return call_general_hook(ARGUMENTS);                                                   \
        entry_last_block = allocator_wants(size) ? ALLOCATOR_RECORDED(entry->point->name, size,    \
                                                                      (void *)call_real passed)    \
                                                 : (void *)delegate passed;                        \
        return (uintptr_t)entry_last_block;                                                        \
    }

/* The allocator or the next owner is about to touch the block, and its miss can pass meanwhile. */
#define DEFINE_FREE(hook, block, passed)                                                           \
    static uintptr_t hook(PARAMETERS)                                                              \
    {                                                                                              \
        uint32_t mode = agent_mode();                                                              \
        if (!is_plain(mode))                                                                       \
            return call_general_hook(ARGUMENTS);                                                   \
        __builtin_prefetch((void *)(block));                                                       \
        if (allocator_wants_free((void *)(block), mode))                                           \
            allocator_record_free((void *)(block), mode);                                          \
        return delegate passed;                                                                    \
    }

#define ONLY_FIRST a, 0, 0, 0, 0, entry

DEFINE_ALLOCATE(allocate_only_a, a, (ONLY_FIRST))
DEFINE_ALLOCATE(allocate_a, a, (ARGUMENTS))
DEFINE_ALLOCATE(allocate_b, b, (ARGUMENTS))
DEFINE_ALLOCATE(allocate_c, c, (ARGUMENTS))
DEFINE_FREE(free_only_a, a, (ONLY_FIRST))
DEFINE_FREE(free_a, a, (ARGUMENTS))
DEFINE_FREE(free_b, b, (ARGUMENTS))

/* Not delegated, since what a new_handler does is the program's own doing. */
static NOINLINE uintptr_t new_a(PARAMETERS)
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

/* As the exported operators do: malloc can be delegated to, and so recorded in the fastest way. */
static uintptr_t new_by_malloc(PARAMETERS)
{
    if (!is_plain(agent_mode()) || agent_mode() & MODE_SAMPLED || !allocator_wants(a))
        return new_a(ARGUMENTS);
    void *block = ALLOCATOR_RECORDED(entry->point->name, a, ((void *(*)(size_t))entry->malloc)(a));
    entry_last_block = block;
    return LIKELY(block) ? (uintptr_t)block : new_a(ONLY_FIRST);
}

fast_hook *fast_hook_for(const struct entry *entry)
{
    const struct entry_point *point = entry->point;
    static fast_hook *const allocating[] = {NULL, allocate_a, allocate_b, allocate_c};
    static fast_hook *const freeing[] = {NULL, free_a, free_b};
    if (point->is_indirect || point->count)
        return NULL;
    if (!strcmp(point->name, "malloc"))
        return allocate_only_a;
    if (!strcmp(point->name, "free") || !strcmp(point->name, "_ZdlPv") ||
        !strcmp(point->name, "_ZdaPv"))
        return free_only_a;
    if (point->action == ENTRY_ALLOCATE && point->size < ARRAY_SIZE(allocating))
        return allocating[point->size];
    if (point->action == ENTRY_FREE && point->block < ARRAY_SIZE(freeing))
        return freeing[point->block];
    if (point->action == ENTRY_NEW && point->size == 1)
        return entry->malloc ? new_by_malloc : new_a;
    return NULL;
}
