/* The agent's memory comes straight from the kernel, and a forked child inherits none of it. */
#include "common/memory.h"

#include <sys/mman.h>

enum { HUGE_PAGE_SIZE = 2 << 20 };

static void *advise(void *block, size_t size)
{
    if (block == MAP_FAILED)
        return NULL;
    madvise(block, size, MADV_DONTFORK);
    if (size >= HUGE_PAGE_SIZE)
        madvise(block, size, MADV_HUGEPAGE);
    return block;
}

void *memory_get(size_t size)
{
    /* These are hash tables, so every page is about to be touched. */
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (size < HUGE_PAGE_SIZE ? MAP_POPULATE : 0);
    return advise(mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0), size);
}

void *memory_grow(void *block, size_t size, size_t new_size)
{
    if (!block)
        return memory_get(new_size);
    return advise(mremap(block, size, new_size, MREMAP_MAYMOVE), new_size);
}

void memory_put(void *block, size_t size)
{
    if (block)
        munmap(block, size);
}
