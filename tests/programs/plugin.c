/* A library whose allocating function is named when it is built. */
#include "keep.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef NAME
#define NAME plugin
#endif

SITE static void NAME(size_t size)
{
#if defined(BLOCKS)
    keep(malloc(size));
    keep((void *)read(STDIN_FILENO, &size, 1));
#elif defined(MAPS)
    volatile char frame[MAPS];
    frame[0] = 0;
    keep(mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, frame[0]));
#else
    keep(malloc(size));
#endif
}

SITE void enter(size_t size)
{
    NAME(size);
}
