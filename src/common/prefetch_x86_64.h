#ifndef COMMON_PREFETCH_X86_64_H
#define COMMON_PREFETCH_X86_64_H

#include "common/macros.h"

#include <stddef.h>
#include <stdint.h>

/*
 * Takes a cache line from the core that read it last, well before a store would wait for that. The
 * address need not be valid. Compilers use this instruction only when told that the processor has
 * it, though every x86-64 accepts it.
 */
ALWAYS_INLINE void prefetch_to_write(const void *base, size_t offset)
{
    __asm__ volatile("prefetchw (%0)" : : "r"((uintptr_t)base + offset));
}

#endif
