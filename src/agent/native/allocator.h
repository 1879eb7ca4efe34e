/* The allocator behind the hooks, and the steps that every allocating or freeing hook takes. */
#ifndef AGENT_NATIVE_ALLOCATOR_H
#define AGENT_NATIVE_ALLOCATOR_H

#include "agent/core/attention.h"
#include "agent/core/thread.h"
#include "agent/native/sampler.h"

struct allocator {
    void *(*malloc)(size_t size);
    void (*free)(void *block);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    void *(*memalign)(size_t alignment, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    int (*posix_memalign)(void **out, size_t alignment, size_t size);
    void *(*valloc)(size_t size);
    void *(*pvalloc)(size_t size);
};

extern INTERNAL struct allocator allocator;

void allocator_find(void);
/* Whether a module ahead of the agent has its own malloc, so that the hooks are not called. */
bool allocator_is_bypassed(void);

/* Asked once for each allocation, since the sampler counts its bytes. */
ALWAYS_INLINE bool allocator_wants(size_t size)
{
    uint32_t mode = agent_mode();
    return (mode & CLASS_ALLOC) && !((mode & MODE_SAMPLED) && sampler_skips(size));
}

/* An allocation that is being recorded, while the real call runs. */
struct allocation {
    struct thread *thread; /* NULL if it cannot be */
    const uint64_t *frame;
    struct memo_guess guess;
};

/* Before the real call of an allocation that is wanted. `frame` is the hook's. */
ALWAYS_INLINE struct allocation allocator_begin(const uint64_t *frame)
{
    if (UNLIKELY(agent_mode() & MODE_ATTENTION))
        attention_give();
    struct thread *thread = thread_enter(CLASS_ALLOC);
    if (UNLIKELY(!thread))
        return (struct allocation){0};
    return (struct allocation){thread, frame, stacks_guess(&thread->stacks, frame)};
}

/* After the real call. `block` may be NULL. */
ALWAYS_INLINE void *allocator_end(struct allocation allocation, enum event_kind kind, void *block,
                                  size_t size)
{
    struct thread *thread = allocation.thread;
    if (UNLIKELY(!thread))
        return block;
    thread_set_state(THREAD_RECORDING);
    if (LIKELY(block) && (LIKELY(!(agent_mode() & MODE_SAMPLED)) || sampler_keep(block, size))) {
        uint32_t stack = thread_guessed_stack(thread, allocation.frame, allocation.guess);
        thread_emit(thread, kind, (uint64_t[]){(uintptr_t)block, size, stack});
    }
    thread_leave();
    return block;
}

/* For an allocation that is wanted, whose real `call` returns a block of `size` bytes. */
#define ALLOCATOR_RECORDED(size, call)                                                             \
    __extension__({                                                                                \
        struct allocation allocation = allocator_begin(__builtin_frame_address(0));                \
        allocator_end(allocation, EVENT_ALLOC, call, size);                                        \
    })

/* Records the free first: after the real one, another thread may have the block. */
void allocator_free(void *block);

#endif
