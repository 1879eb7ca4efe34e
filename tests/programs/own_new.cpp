/* Replaces operator new: over a private pool with POOL, and else by way of a helper over malloc. */
#include "keep.h"

#include <cstdlib>
#include <new>

SITE static void *obtain(size_t size)
{
#ifdef POOL
    alignas(16) static char pool[1 << 16];
    static size_t used;
    used += (size + 15) / 16 * 16;
    return used < sizeof pool / 2 ? pool + used : nullptr;
#else
    return malloc(size);
#endif
}

void *operator new(size_t size)
{
    void *block = obtain(size);
    if (!block)
        throw std::bad_alloc();
    return block;
}

int main()
{
    free(keep(malloc(10)));
    return !keep(new int);
}
