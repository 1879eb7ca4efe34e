#include "common/memory.h"

#include <stdlib.h>

void *memory_get(size_t size)
{
    return calloc(1, size);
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
