/* Maps and unmaps pages in a random order, with many mapped at once. */
#include <stdlib.h>
#include <sys/mman.h>

enum { SLOTS = 20000, STEPS = 300000, PAGE_BYTES = 4096 };

int main(void)
{
    static void *slots[SLOTS];
    unsigned seed = 1;
    for (int step = 0; step < STEPS; step++) {
        void **slot = &slots[rand_r(&seed) % SLOTS];
        if (*slot)
            munmap(*slot, PAGE_BYTES);
        *slot = mmap(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (*slot == MAP_FAILED)
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
