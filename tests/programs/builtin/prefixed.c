/*
 * Stands in for an allocator whose functions have the prefix PREFIX and are not exported. It has
 * two layers, gets its memory from malloc, and has the messages by which the real ones are known.
 */
#include "../keep.h"

#include <stdlib.h>
#include <sys/mman.h>

#define JOINED(prefix, name) prefix##name
#define EXPANDED(prefix, name) JOINED(prefix, name)
#define NAME(name) EXPANDED(PREFIX, name)

const char messages[] = "<jemalloc>: src/tcmalloc.cc mimalloc: ";

static __thread void *free_list;

SITE void *NAME(malloc)(size_t size)
{
    void **block = free_list;
    if (!block)
        return malloc(size + 1000);
    free_list = *block;
    return block;
}

SITE void *NAME(calloc)(size_t count, size_t size)
{
    return keep(NAME(malloc)(count * size));
}

SITE void NAME(free)(void *block)
{
    if (!block) {
        madvise(block, 0, MADV_DONTNEED);
        return;
    }
    *(void **)block = free_list;
    free_list = block;
}

SITE static void work(void)
{
    for (int i = 0; i < 100; i++)
        NAME(free)(keep(NAME(calloc)(4, 10)));
    keep(NAME(malloc)(77));
}

int main(void)
{
    work();
    return 0;
}
