/* A library that allocates as it is loaded, and when it is called. */
#include "../keep.h"

#include <stdlib.h>

void plugin_call(void);

#ifdef STATIC_TLS
static __thread __attribute__((tls_model("initial-exec"))) char storage[STATIC_TLS];

void *plugin_storage(void);

void *plugin_storage(void)
{
    return storage;
}
#endif

SITE __attribute__((constructor)) static void plugin_start(void)
{
    free(keep(malloc(31)));
}

#ifndef NAME
#define NAME plugin_work
#endif

SITE static void NAME(void)
{
    free(keep(malloc(1234)));
}

SITE void plugin_call(void)
{
    NAME();
}
