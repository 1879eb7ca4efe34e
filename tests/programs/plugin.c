/* A library whose allocating function is named when it is built. */
#include "keep.h"

#include <stdlib.h>

#ifndef NAME
#define NAME plugin
#endif

SITE static void NAME(size_t size)
{
    keep(malloc(size));
}

SITE void enter(size_t size)
{
    NAME(size);
}
