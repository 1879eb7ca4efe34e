/* An allocator to link into an executable. */
#include <stddef.h>
#include <string.h>

void *malloc(size_t size)
{
    static _Alignas(16) char heap[1 << 20];
    static size_t used;
    size_t start = used;
    used += (size + 15) / 16 * 16;
    return used <= sizeof heap ? heap + start : NULL;
}

void *calloc(size_t count, size_t size)
{
    void *(*volatile allocate)(size_t size) = malloc;
    return allocate(count * size);
}

void *realloc(void *block, size_t size)
{
    void *moved = malloc(size);
    return block && moved ? memmove(moved, block, size) : moved;
}

void free(void *block)
{
    (void)block;
}
