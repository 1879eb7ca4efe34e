/*
 * A new block may still hold the pointers of the one that lay there before, and those would hide
 * leaks from the scan at exit. So they are cleared before the program gets the block.
 */
#ifndef AGENT_NATIVE_HEAP_CLEARING_H
#define AGENT_NATIVE_HEAP_CLEARING_H

#include "agent/core/agent.h"
#include "common/glibc/malloc.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

extern INTERNAL _Atomic bool clearing_is_on;

void clearing_clear(void *block, size_t kept, size_t size);
/* It was on, in a run that did not ask for leaks, and has used up its allowance. */
bool clearing_has_stopped(void);

ALWAYS_INLINE bool clearing_is_wanted(void)
{
    return UNLIKELY(atomic_load_explicit(&clearing_is_on, memory_order_relaxed));
}

/* Before a realloc: how many bytes of the block it may keep. `block` may be NULL. */
ALWAYS_INLINE size_t clearing_kept_of(const void *block)
{
    return !clearing_is_wanted() ? SIZE_MAX : block ? glibc_usable_size(block) : 0;
}

/* Returns `block`, which may be NULL. Its first `kept` bytes are left alone. */
ALWAYS_INLINE void *cleared(void *block, size_t kept, size_t size)
{
    if (clearing_is_wanted() && block)
        clearing_clear(block, kept, size);
    return block;
}

#endif
