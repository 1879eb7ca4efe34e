/*
 * The hooks of mmap, munmap, mremap and the break. glibc's own calls never come here; those of
 * another allocator do, and are known by where they come from.
 */
#include "agent/core/last_survey.h"
#include "agent/core/modules/dynsym.h"
#include "agent/core/modules/loader.h"
#include "agent/core/stream/definitions.h"
#include "agent/core/threads/thread.h"
#include "common/glibc/libraries.h"
#include "common/linux.h"

#include <stdarg.h>
#include <sys/mman.h>
#include <unistd.h>

#define ADDRESS_LIMIT (UINT64_C(1) << 47)

struct code_range {
    uintptr_t start, size;
};

static struct {
    __typeof__(mmap) *mmap;
    __typeof__(munmap) *munmap;
    __typeof__(mremap) *mremap;
    __typeof__(brk) *brk;
    __typeof__(sbrk) *sbrk;
} real;

static struct code_range allocator_code;
static bool is_glibcs_malloc;
static _Atomic bool found;

static struct code_range module_around(void *address)
{
    struct glibc_found_object module;
    if (!loader_module_at(address, &module))
        return (struct code_range){0};
    uintptr_t start = (uintptr_t)module.start;
    return (struct code_range){start, (uintptr_t)module.end - start};
}

#define FIND(name) (real.name = (__typeof__(real.name))dynsym_next(#name))

/* Also called by the first hook: an allocator that is setting itself up must not start the agent.
 */
static void find(void)
{
    if (atomic_load_explicit(&found, memory_order_acquire))
        return;
    loader_find();
    FIND(mmap);
    FIND(munmap);
    FIND(mremap);
    FIND(brk);
    FIND(sbrk);
    allocator_code = module_around(dynsym_next("malloc"));
    is_glibcs_malloc = allocator_code.start == module_around(dynsym_next(GLIBC_LIBC_SYMBOL)).start;
    atomic_store_explicit(&found, true, memory_order_release);
}

static void tell_of_allocator(void)
{
    if (is_glibcs_malloc)
        return;
    definitions_lock();
    definitions_put(&(struct event){.kind = EVENT_ALLOCATOR});
    definitions_unlock();
}

const struct agent_part mappings_part = {.find = find, .start = tell_of_allocator};

/* Whether the hook that is running was called by the program. */
#define IS_PROGRAM() is_program((uintptr_t)__builtin_return_address(0))

static bool is_program(uintptr_t caller)
{
    find();
    return caller - allocator_code.start >= allocator_code.size;
}

static uint64_t whole_pages(size_t size)
{
    return (size + PAGE_BYTES - 1) & -(uint64_t)PAGE_BYTES;
}

/* Inlined, so that the frame is the hook's. */
ALWAYS_INLINE void note_map(const void *address, uint64_t size)
{
    struct thread *thread = size && agent_mode() & CLASS_ALLOC ? thread_enter(CLASS_ALLOC) : NULL;
    if (!thread)
        return;
    thread_set_state(THREAD_RECORDING);
    uint32_t stack = thread_stack(thread, __builtin_frame_address(0));
    last_survey_require();
    thread_emit(thread, EVENT_MAP, (uint64_t[]){(uintptr_t)address, size, stack});
    thread_leave();
}

ALWAYS_INLINE void note_unmap(enum event_kind kind, const void *address, uint64_t size)
{
    struct thread *thread = size && agent_mode() & MODE_FREES ? thread_enter(MODE_FREES) : NULL;
    if (!thread)
        return;
    thread_set_state(THREAD_RECORDING);
    thread_emit(thread, kind, (uint64_t[]){(uintptr_t)address, size});
    thread_leave();
}

/* What the call is about to unmap: nothing, if the kernel is sure to refuse it. */
static uint64_t size_to_unmap(const void *address, size_t size)
{
    uintptr_t start = (uintptr_t)address;
    bool valid = start % PAGE_BYTES == 0 && start < ADDRESS_LIMIT && size < ADDRESS_LIMIT - start;
    return valid ? whole_pages(size) : 0;
}

EXPORT void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    bool counts = IS_PROGRAM();
    void *mapped = real.mmap(address, size, protection, flags, fd, offset);
    if (counts && mapped != MAP_FAILED)
        note_map(mapped, whole_pages(size));
    return mapped;
}

EXPORT void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
    __attribute__((alias("mmap")));

EXPORT int munmap(void *address, size_t size)
{
    uint64_t leaving = IS_PROGRAM() ? size_to_unmap(address, size) : 0;
    note_unmap(EVENT_UNMAP, address, leaving);
    int result = real.munmap(address, size);
    if (result < 0)
        note_unmap(EVENT_UNMAP_FAILED, address, leaving);
    return result;
}

EXPORT void *mremap(void *address, size_t size, size_t new_size, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & (MREMAP_FIXED | LINUX_MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    bool counts = IS_PROGRAM();
    uint64_t leaving =
        counts && !(flags & LINUX_MREMAP_DONTUNMAP) ? size_to_unmap(address, size) : 0;
    note_unmap(EVENT_UNMAP, address, leaving);
    void *mapped = real.mremap(address, size, new_size, flags, wanted);
    if (mapped == MAP_FAILED)
        note_unmap(EVENT_UNMAP_FAILED, address, leaving);
    else if (counts)
        note_map(mapped, whole_pages(new_size));
    return mapped;
}

/* A program orders its own moves of the break, so both ways can be told afterwards. */
ALWAYS_INLINE void note_break(const char *old, intptr_t change)
{
    if (change > 0)
        note_map(old, (uint64_t)change);
    else
        note_unmap(EVENT_UNMAP, old + change, -(uint64_t)change);
}

EXPORT void *sbrk(intptr_t change)
{
    bool counts = IS_PROGRAM();
    void *old = real.sbrk(change);
    if (counts && old != MAP_FAILED)
        note_break(old, change);
    return old;
}

EXPORT int brk(void *end)
{
    const char *old = IS_PROGRAM() ? real.sbrk(0) : NULL;
    int result = real.brk(end);
    if (old && result == 0)
        note_break(old, (const char *)real.sbrk(0) - old);
    return result;
}
