/*
 * Gets 4321 bytes from libc's allocator without binding to malloc in the usual way. As a program,
 * it does that itself, or has the library that is its argument do it.
 */
#include <dlfcn.h>
#include <stdlib.h>

void *__libc_malloc(size_t size);
void *volatile block;

#ifndef OPENS
__attribute__((noinline)) void get_block(void)
{
#if defined(BY_OTHER_NAME)
    block = __libc_malloc(4321);
#elif defined(BY_DLSYM)
    block = ((void *(*)(size_t))dlsym(dlopen("libc.so.6", RTLD_NOW), "malloc"))(4321);
#elif defined(BY_DLVSYM)
    void *libc = dlopen("libc.so.6", RTLD_NOW);
    block = ((void *(*)(size_t))dlvsym(libc, "malloc", "GLIBC_2.2.5"))(4321);
#else
    block = malloc(4321);
#endif
}
#endif

#if defined(LIBRARY)
__attribute__((constructor)) static void start(void)
{
    get_block();
}
#elif defined(OPENS)
int main(int count, char **arguments)
{
    return count != 2 || !dlopen(arguments[1], RTLD_NOW | RTLD_DEEPBIND);
}
#else
int main(void)
{
    get_block();
}
#endif
