/* The hooks of the malloc family. */
#include "agent/native/allocator.h"

#include "agent/core/definitions.h"
#include "agent/core/dynsym.h"
#include "agent/core/loader.h"
#include "agent/native/scan.h"

#include <malloc.h>
#include <stdlib.h>

struct allocator allocator;

static bool bypassed;
static uintptr_t loader_start;
static uintptr_t loader_size;

#define FIND(name) (allocator.name = (__typeof__(allocator.name))dynsym_next(#name))

void allocator_find(void)
{
    FIND(malloc);
    FIND(free);
    FIND(calloc);
    FIND(realloc);
    FIND(memalign);
    FIND(aligned_alloc);
    FIND(posix_memalign);
    FIND(valloc);
    FIND(pvalloc);
    bypassed = !dynsym_can_hook("malloc");
    loader_set_frees_are_seen(!dynsym_loaded_late() && dynsym_can_hook("free"));

    struct glibc_found_object loader;
    if (loader_module_at((void *)_r_debug.r_brk, &loader)) {
        loader_start = (uintptr_t)loader.start;
        loader_size = (uintptr_t)loader.end - loader_start;
    }
}

bool allocator_is_bypassed(void)
{
    return bypassed;
}

static void warn_if_bypassed(void)
{
    if (bypassed)
        definitions_warn(true, CLASS_ALLOC,
                         "the program has its own malloc, so its allocations cannot be seen; link "
                         "the allocator as a shared library, or report blocks through tapline.h");
}

static const struct agent_part allocator_part = {.start = warn_if_bypassed};
REGISTER(agent_parts, allocator_part);

/* Whether an allocation that was not recorded may have come since the thread's last recorded one.
 */
ALWAYS_INLINE bool free_is_late(uint32_t mode)
{
    return !(mode & CLASS_ALLOC) || ((mode & MODE_SAMPLED) && sampler_has_skipped());
}

ALWAYS_INLINE bool wants_free(void *block, uint32_t mode)
{
    return UNLIKELY(mode & MODE_FREES) && block &&
           (!(mode & MODE_SAMPLED) || sampler_may_hold(block));
}

static NOINLINE void recorded_free(void *block, uint32_t mode)
{
    /* The real free is about to read the block's header, and its miss can pass meanwhile. */
    __builtin_prefetch((char *)block - sizeof(size_t));
    struct thread *thread = thread_enter(MODE_FREES);
    if (thread) {
        thread_set_state(THREAD_RECORDING);
        if (UNLIKELY(mode & MODE_SAMPLED))
            sampler_forget(block);
        if (UNLIKELY(free_is_late(mode)))
            thread_emit(thread, EVENT_FREE_LATE, (uint64_t[]){(uintptr_t)block});
        else
            thread_emit(thread, EVENT_FREE, (uint64_t[]){(uintptr_t)block});
        thread_leave();
    }
    allocator.free(block);
}

ALWAYS_INLINE void release_in_mode(void *block, uint32_t mode)
{
    if (wants_free(block, mode))
        recorded_free(block, mode);
    else
        allocator.free(block);
}

static NOINLINE void attend_and_release(void *block)
{
    attention_give();
    release_in_mode(block, agent_mode());
}

ALWAYS_INLINE void release(void *block)
{
    uint32_t mode = agent_mode();
    if (UNLIKELY(!block))
        return;
    if (UNLIKELY(mode & MODE_ATTENTION))
        attend_and_release(block);
    else
        release_in_mode(block, mode);
}

void allocator_free(void *block)
{
    release(block);
}

static void forget_unloaded(void *unused)
{
    (void)unused;
    modules_forget_unloaded();
}

/*
 * The loader frees a module's records just after unmapping it, under its lock. Unlike a hook on
 * dlclose, this sees libc's own unloads too, and comes before the address can be reused.
 */
static NOINLINE void free_for_loader(void *block)
{
    loader_await_readers();
    thread_run_inside(forget_unloaded, NULL);
    release(block);
}

EXPORT void free(void *block)
{
    if (UNLIKELY((uintptr_t)__builtin_return_address(0) - loader_start < loader_size))
        free_for_loader(block);
    else
        release(block);
}

/* The hook itself only jumps, so that a call which is not recorded pays for no frame. */
#define DEFINE_HOOK(name, parameters, arguments, bytes)                                            \
    static NOINLINE void *recorded_##name parameters                                               \
    {                                                                                              \
        return ALLOCATOR_RECORDED(bytes, allocator.name arguments);                                \
    }                                                                                              \
    EXPORT void *name parameters                                                                   \
    {                                                                                              \
        return UNLIKELY(allocator_wants(bytes)) ? recorded_##name arguments                        \
                                                : allocator.name arguments;                        \
    }

DEFINE_HOOK(malloc, (size_t size), (size), size)
DEFINE_HOOK(calloc, (size_t count, size_t size), (count, size), (count * size))
DEFINE_HOOK(memalign, (size_t alignment, size_t size), (alignment, size), size)
DEFINE_HOOK(aligned_alloc, (size_t alignment, size_t size), (alignment, size), size)
DEFINE_HOOK(valloc, (size_t size), (size), size)
DEFINE_HOOK(pvalloc, (size_t size), (size), size)

EXPORT int posix_memalign(void **out, size_t alignment, size_t size)
{
    if (!allocator_wants(size))
        return allocator.posix_memalign(out, alignment, size);
    int result;
    ALLOCATOR_RECORDED(size,
                       (result = allocator.posix_memalign(out, alignment, size)) ? NULL : *out);
    return result;
}

static void *resize(void *block, size_t size, bool is_wanted, bool is_late, const uint64_t *frame)
{
    uint32_t mode = agent_mode();
    struct allocation allocation = is_wanted ? allocator_begin(frame) : (struct allocation){0};
    struct thread *thread = allocation.thread;
    if (!thread && wants_free(block, mode))
        thread = thread_enter(MODE_FREES);
    if (!thread)
        return allocator.realloc(block, size);

    bool was_sampled = block && (mode & MODE_SAMPLED) && sampler_forget(block);
    if (block)
        thread_emit(thread, EVENT_REALLOC_FREE, (uint64_t[]){(uintptr_t)block, is_late});
    void *moved = allocator.realloc(block, size);
    if (block && !moved && size) {
        thread_emit(thread, EVENT_REALLOC_FAILED, (uint64_t[]){(uintptr_t)block});
        if (was_sampled)
            sampler_remember(block);
    }
    if (allocation.thread)
        return block ? allocator_end(allocation, EVENT_REALLOC, moved, size)
                     : allocator_end(allocation, EVENT_ALLOC, moved, size);
    thread_leave();
    return moved;
}

/* The store after it also keeps the call from becoming a jump, which would give up the frame. */
static NOINLINE void *recorded_realloc(void *block, size_t size, bool is_wanted, bool is_late)
{
    scan_resizing = true;
    void *moved = resize(block, size, is_wanted, is_late, __builtin_frame_address(0));
    scan_resizing = false;
    return moved;
}

ALWAYS_INLINE void *reallocate(void *block, size_t size)
{
    uint32_t mode = agent_mode();
    bool is_late = free_is_late(mode);
    bool is_wanted = allocator_wants(size);
    return is_wanted || wants_free(block, mode) ? recorded_realloc(block, size, is_wanted, is_late)
                                                : allocator.realloc(block, size);
}

EXPORT void *realloc(void *block, size_t size)
{
    return reallocate(block, size);
}

EXPORT void *reallocarray(void *block, size_t count, size_t size)
{
    if (__builtin_mul_overflow(count, size, &size)) {
        errno = ENOMEM;
        return NULL;
    }
    /* glibc's calls whichever realloc the program uses. */
    if (UNLIKELY(bypassed))
        return realloc(block, size);
    return reallocate(block, size);
}
