/* A library that allocates as it is loaded, and when it is called. */
#include "../keep.h"

#include <stdlib.h>

void plugin_call(void);

SITE __attribute__((constructor)) static void plugin_start(void)
{
    free(keep(malloc(31)));
}

SITE void plugin_call(void)
{
    free(keep(malloc(1234)));
}
