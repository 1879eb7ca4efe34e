/* Grows in five ways and frees four of them as it ends, beside memory that does not grow. */
#include "common/clock.h"
#include "keep.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define ANONYMOUS PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0
#define PAGE ((size_t)4096)

enum { STEPS = 500 };

static void *blocks[STEPS], *pages[STEPS], *warm[STEPS / 8];
static void *buffer, *region;

SITE static void cache(size_t step)
{
    blocks[step] = keep(malloc(1000));
}

SITE static void enlarge(size_t step)
{
    buffer = keep(realloc(buffer, (step + 1) * 1000));
}

SITE static void map(size_t step)
{
    pages[step] = keep(mmap(NULL, PAGE, ANONYMOUS));
}

SITE static void remap(size_t step)
{
    region = keep(mremap(region, (step + 1) * PAGE, (step + 2) * PAGE, MREMAP_MAYMOVE));
}

SITE static void move_break(void)
{
    keep(sbrk(PAGE));
}

SITE static void stay_level(size_t step)
{
    void **slot = &warm[step % (STEPS / 8)];
    *slot = *slot ? *slot : keep(malloc(1000));
    free(keep(malloc(5000)));
    munmap(mmap(NULL, PAGE, ANONYMOUS), PAGE);
}

/* By the clock, so that the growth is even on a busy machine too. */
static void await_step(uint64_t start_ns, size_t step)
{
    while (clock_now_ns() < start_ns + step * 3 * NS_PER_MS)
        usleep(500);
}

int main(void)
{
    uint64_t start_ns = clock_now_ns();
    region = mmap(NULL, PAGE, ANONYMOUS);
    for (size_t step = 0; step < STEPS; step++) {
        cache(step);
        enlarge(step);
        map(step);
        remap(step);
        move_break();
        stay_level(step);
        await_step(start_ns, step);
    }
    for (size_t step = 0; step < STEPS; step++) {
        free(blocks[step]);
        munmap(pages[step], PAGE);
    }
    for (size_t i = 0; i < STEPS / 8; i++)
        free(warm[i]);
    free(buffer);
    munmap(region, (STEPS + 1) * PAGE);
}
