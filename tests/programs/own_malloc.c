/* Has an allocator of its own in the executable, whose free is too short to be hooked. */
#include "keep.h"

#include <stddef.h>

#define PACKED __attribute__((aligned(1), no_reorder))

PACKED void free(void *block)
{
    (void)block;
}

PACKED SITE void *malloc(size_t size)
{
    static _Alignas(16) char heap[1 << 20];
    static size_t used;
    size_t start = used;
    used += (size + 15) / 16 * 16;
    return used <= sizeof heap ? heap + start : NULL;
}

int main(void)
{
    return !keep(malloc(100));
}
