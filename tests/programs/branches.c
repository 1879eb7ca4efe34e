/* Allocates once from each of COUNT distinct stacks, which share little but their outer frames. */
#include "keep.h"

#include <stdint.h>
#include <stdlib.h>

enum { DEPTH = 110 };

// NOLINTNEXTLINE(misc-no-recursion)
SITE static void descend(uint64_t turns, unsigned depth)
{
    if (!depth) {
        free(keep(malloc(8)));
    } else if (turns & 1) {
        descend(turns >> 1, depth - 1);
        __asm__ volatile("nop");
    } else {
        descend(turns >> 1, depth - 1);
        __asm__ volatile("nop; nop");
    }
}

int main(int argc, char **argv)
{
    uint64_t count = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;
    for (uint64_t turns = 0; turns < count; turns++)
        descend(turns, DEPTH);
    return 0;
}
