/* Blocks with known lives. Prints the first and the last address of the one that grows. */
#include "agent/api/tapline.h"
#include "keep.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

void **volatile registry;

SITE static void *create(void)
{
    return keep(malloc(40));
}

SITE static void *grow(void *block, size_t size)
{
    return keep(realloc(block, size)); /* NOLINT(clang-analyzer-optin.*): 0 is meant to free */
}

SITE static void *succeed(void)
{
    return keep(malloc(40));
}

SITE static void enrol(void *block)
{
    registry = malloc(2 * sizeof *registry);
    registry[0] = registry[1] = block;
}

int main(void)
{
    void *block = create();
    uintptr_t first = (uintptr_t)block;
    void *neighbour = keep(malloc(3000));
    block = grow(block, 5000);
    void *successor = succeed();
    if (grow(block, SIZE_MAX / 2))
        abort();
    block = grow(block, 1 << 20);
    enrol(block);
    tapline_heapshot("held");
    printf("%#lx %p %p\n", first, block, successor);
    free(block);
    free(neighbour);
    return grow(successor, 0) != NULL;
}
