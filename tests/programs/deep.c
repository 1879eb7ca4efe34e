/*
 * As a PLUGIN, maps memory and waits for a lock. As a program, opens that plug-in with
 * RTLD_DEEPBIND, or with dlmopen if there is a second argument.
 */
#include "keep.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <time.h>

#ifdef PLUGIN
SITE void work(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    keep(mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    pthread_mutex_lock(&mutex);
    pthread_mutex_timedlock(&mutex, &(struct timespec){0});
}
#else
int main(int argc, char **argv)
{
    void *plugin = argc > 2 ? dlmopen(LM_ID_NEWLM, argv[1], RTLD_NOW)
                            : dlopen(argv[1], RTLD_NOW | RTLD_DEEPBIND);
    ((void (*)(void))dlsym(plugin, "work"))();
}
#endif
