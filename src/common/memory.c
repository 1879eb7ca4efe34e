#include "common/memory.h"

#include <stdlib.h>
#include <string.h>

void *memory_get(size_t size)
{
    /* A fresh page that is read first faults twice, and the second time interrupts other cores. */
    void *block = malloc(size);
    if (block)
        explicit_bzero(block, size);
    return block;
}

void *memory_grow(void *block, size_t size, size_t new_size)
{
    (void)size;
    return realloc(block, new_size);
}

void memory_put(void *block, size_t size)
{
    (void)size;
    free(block);
}
