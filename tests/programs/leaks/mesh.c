/* Blocks from 256 different stacks, each of which points to them all. */
#include "../keep.h"

#include <stdlib.h>
#include <string.h>

enum { DEPTH = 8, COUNT = 1 << DEPTH };

static void *blocks[COUNT];

static SITE void branch(int depth, int index)
{
    if (depth == DEPTH) {
        blocks[index] = malloc(sizeof blocks);
        return;
    }
    branch(depth + 1, 2 * index);
    branch(depth + 1, 2 * index + 1);
}

int main(void)
{
    branch(0, 0);
    for (int i = 0; i < COUNT; i++)
        keep(memcpy(blocks[i], blocks, sizeof blocks));
    return 0;
}
