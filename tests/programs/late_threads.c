/*
 * Starts without threads, and then loads a library that has some. Before glibc 2.34, that is when
 * libpthread and librt come in. With -DLIBRARY, this is that library.
 */
#include "keep.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

#ifdef LIBRARY
/* Only libpthread has the functions for these. */
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;

static SITE void *wait_for_lock(void *unused)
{
    if (pthread_rwlock_tryrdlock(&rwlock) == 0)
        abort();
    pthread_mutex_lock(&mutex);
    keep(malloc(4242));
    pthread_mutex_unlock(&mutex);
    return unused;
}

/* For a tenth of a second of CPU time. */
static SITE void spin(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;)
        ;
}

int run_threads(void)
{
    spin();
    pthread_t thread;
    timer_t timer;
    pthread_rwlock_wrlock(&rwlock);
    pthread_mutex_lock(&mutex);
    if (pthread_create(&thread, NULL, wait_for_lock, NULL) != 0 ||
        pthread_setname_np(thread, "late") != 0)
        return 1;
    while (__atomic_load_n(&mutex.__data.__lock, __ATOMIC_ACQUIRE) != 2)
        usleep(1000);
    pthread_mutex_unlock(&mutex);
    pthread_join(thread, NULL);
    return timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_NONE}, &timer);
}
#else
#pragma weak pthread_create
#pragma weak pthread_join

static SITE void before_threads(void)
{
    for (int i = 0; i < 10; i++) {
        pthread_mutex_lock(&mutex);
        keep(malloc(100));
        pthread_mutex_unlock(&mutex);
    }
}

int main(int argc, char **argv)
{
    printf("%d\n", getpid());
    fflush(stdout);
    getchar();
    /* As old libraries ask whether there are threads. */
    if (!pthread_create != !pthread_join)
        return 3;
    before_threads();
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
    return library ? ((int (*)(void))dlsym(library, "run_threads"))() : 2;
}
#endif
