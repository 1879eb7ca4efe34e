/* Where containers get their memory. The agent links its own version, which uses mmap. */
#ifndef COMMON_MEMORY_H
#define COMMON_MEMORY_H

#include <stddef.h>

/* Zero-filled. NULL when out of memory. */
void *memory_get(size_t size);
/* Keeps the contents; the added part is undefined. On NULL the old block is untouched. */
void *memory_grow(void *block, size_t size, size_t new_size);
void memory_put(void *block, size_t size);

#endif
