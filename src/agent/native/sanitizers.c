#include "agent/native/sanitizers.h"

#include "agent/core/modules/dynsym.h"
#include "agent/native/heap/allocator.h"

enum { MAX_HOOK_FRAME_BYTES = 512 };

static struct allocator real;
static void (*disable_leak_check)(void), (*enable_leak_check)(void);

bool sanitizers_watch_locks(void)
{
    const struct link_map *next = dynsym_behind("pthread_mutex_lock");
    return next && dynsym_in(next, "__tsan_init");
}

/* The caller of the hook that has called the function with this frame. NULL if it has jumped. */
static const void *caller_of_hook(const uintptr_t *frame)
{
    bool has_hook_frame =
        agent_holds(frame[1]) && frame[0] - (uintptr_t)frame < MAX_HOOK_FRAME_BYTES;
    return has_hook_frame ? ((const void *const *)frame[0])[1] : NULL;
}

/* LeakSanitizer never reports what the loader has allocated, and knows that by its own caller. */
#define DEFINE_RELAY(name, parameters, arguments)                                                  \
    static void *relay_##name parameters                                                           \
    {                                                                                              \
        if (!allocator_is_in_loader(caller_of_hook(__builtin_frame_address(0))))                   \
            return real.name arguments;                                                            \
        disable_leak_check();                                                                      \
        void *given = real.name arguments;                                                         \
        enable_leak_check();                                                                       \
        return given;                                                                              \
    }

DEFINE_RELAY(malloc, (size_t size), (size))
DEFINE_RELAY(calloc, (size_t count, size_t size), (count, size))
DEFINE_RELAY(realloc, (void *block, size_t size), (block, size))

static void find(void)
{
    const struct link_map *next = allocator_module();
    disable_leak_check = dynsym_address(next, "__lsan_disable");
    enable_leak_check = dynsym_address(next, "__lsan_enable");
    if (!disable_leak_check || !enable_leak_check)
        return;
    real = allocator;
    allocator.malloc = relay_malloc;
    allocator.calloc = relay_calloc;
    allocator.realloc = relay_realloc;
}

const struct agent_part sanitizers_part = {.find = find};
