/*
 * An operator new with a pool that it refills from malloc. With INLINED the compiler may copy it
 * into its callers. Otherwise it may keep their values in the registers that it leaves alone.
 * With ALWAYS_MALLOC only delete keeps to the pool. With ANY_SIZE new ignores its size.
 */
#include "../keep.h"

#include <cstdio>
#include <cstdlib>
#include <new>

#ifdef INLINED
#define ENTRY
#else
#define ENTRY __attribute__((noinline))
#endif

enum { SLOT_BYTES = 64, CHUNK_BYTES = 1 << 16 };

static void *free_list;
static char *next, *end;

ENTRY void *operator new([[maybe_unused]] size_t size)
{
#ifndef ANY_SIZE
    if (size > SLOT_BYTES)
        abort();
#endif
#ifdef ALWAYS_MALLOC
    return keep(malloc(24));
#endif
    if (void *block = free_list) {
        free_list = *static_cast<void **>(block);
        return block;
    }
    if (next == end) {
#ifdef STATIC
        alignas(16) static char chunk[CHUNK_BYTES];
        next = chunk;
#else
        next = static_cast<char *>(malloc(CHUNK_BYTES));
#endif
        end = next + CHUNK_BYTES;
    }
    return (next += SLOT_BYTES) - SLOT_BYTES;
}

ENTRY void operator delete(void *block) noexcept
{
    *static_cast<void **>(block) = free_list;
    free_list = block;
}

ENTRY void operator delete(void *block, size_t) noexcept
{
    operator delete(block);
}

extern "C" SITE double work(long a, long b, double x, double y)
{
    long c = 3, d = 5, e = 7, f = 11, g = 13, h = 17;
    for (int i = 0; i < 300; i++) {
        void *block = keep(operator new(24));
        a += b ^ h, b += c, c ^= d + i, d += e, e ^= f, f += g, g ^= a, h += 3;
        x = x * 0.5 + y, y += 0.25;
        if (i % 3)
            operator delete(block, 24);
    }
    return x + y + static_cast<double>((a + b + c + d + e + f + g + h) % 1000);
}

int main(int argc, char **)
{
    printf("%f\n", work(argc, 2, 1.5, argc));
    return 0;
}
