/* An allocator that a signal handler may interrupt, enter and leave at any point. */
#include <stdatomic.h>
#include <string.h>

/* Called once, by the next malloc. */
void (*bump_interrupt)(void);

static _Alignas(16) char heap[1 << 30];
static _Atomic size_t used;

static void *take(size_t size)
{
    return heap + atomic_fetch_add(&used, size / 16 * 16 + 16);
}

void *malloc(size_t size)
{
    void (*interrupt)(void) = bump_interrupt;
    bump_interrupt = NULL;
    if (interrupt)
        interrupt();
    return take(size);
}

void *calloc(size_t count, size_t size)
{
    return take(count * size);
}

void *realloc(void *block, size_t size)
{
    return block ? memmove(take(size), block, size) : take(size);
}

void free(void *block)
{
    (void)block;
}
