/* A library whose constructor calls the allocator's function MAKE. */
#include "keep.h"

#include <stddef.h>

void *MAKE(size_t size, int flags);

__attribute__((constructor)) SITE static void make_early(void)
{
    keep(MAKE(4321, 0));
}
