/* Allocates nothing but what stands here, so that every figure is known. */
#include "keep.h"

#include <stdlib.h>

SITE static void leak(void)
{
    for (int i = 0; i < 100; i++)
        keep(malloc(1000)); /* the line of leak */
}

SITE static void spike(void)
{
    void *blocks[10];
    for (int i = 0; i < 10; i++)
        blocks[i] = keep(calloc(1000, 100));
    for (int i = 0; i < 10; i++)
        free(blocks[i]);
}

SITE static void temporaries(void)
{
    for (int i = 0; i < 50000; i++)
        free(keep(malloc(24)));
}

SITE static void grow(void)
{
    void *block = NULL;
    for (size_t size = 100; size <= 500; size += 100)
        block = keep(realloc(block, size));
}

static inline __attribute__((always_inline)) void inlined_helper(void)
{
    keep(malloc(77));
}

SITE static void calls_inlined(void)
{
    inlined_helper(); /* the line of calls_inlined */
}

SITE static void recurse(int depth)
{
    if (depth)
        recurse(depth - 1);
    else
        keep(malloc(33));
}

SITE static void *xmalloc(size_t size)
{
    return keep(malloc(size));
}

SITE static void uses_wrapper(void)
{
    xmalloc(5000);
}

int main(void)
{
    leak();
    spike();
    temporaries();
    grow();
    calls_inlined();
    recurse(200);
    uses_wrapper();
    return 0;
}
