/* The library that the scenarios load: it has a constructor, TLS, and a dlopen of its own. */
#include "../keep.h"

#include <dlfcn.h>
#include <stdlib.h>

void *early_block;
static __thread char scratch[256];

__attribute__((constructor)) static void construct(void)
{
    early_block = keep(malloc(10));
    keep(dlsym(RTLD_DEFAULT, "no_such_symbol"));
}

void *library_malloc(size_t size)
{
    keep(scratch);
    return keep(malloc(size));
}

void library_free(void *block)
{
    free(keep(block));
}

void *library_open(const char *name)
{
    return keep(dlopen(name, RTLD_NOW));
}
