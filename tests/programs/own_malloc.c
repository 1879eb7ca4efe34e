/* Has an allocator of its own in the executable, where no preloaded library can come before it. */
#include "keep.h"

#include <stddef.h>

SITE void *malloc(size_t size)
{
    static _Alignas(16) char heap[1 << 20];
    static size_t used;
    size_t start = used;
    used += (size + 15) / 16 * 16;
    return used <= sizeof heap ? heap + start : NULL;
}

void free(void *block)
{
    (void)block;
}

int main(void)
{
    return !keep(malloc(100));
}
