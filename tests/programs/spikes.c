/* Churns a random heap, with one peak too brief for any snapshot. */
#include "keep.h"

#include <stdlib.h>

enum { SLOTS = 1000, STEPS = 30000 };

SITE static void spike(void)
{
    free(keep(malloc(3000001)));
}

int main(void)
{
    static void *slots[SLOTS];
    unsigned seed = 1;
    for (int step = 0; step < STEPS; step++) {
        void **slot = &slots[rand_r(&seed) % SLOTS];
        size_t size = (size_t)rand_r(&seed) % 3000 + 1;
        if (step % 3) {
            free(*slot);
            *slot = NULL;
        }
        *slot = keep(realloc(*slot, size));
        if (step == STEPS / 2)
            spike();
    }
    return 0;
}
