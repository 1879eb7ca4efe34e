/* A library whose destructor lets a thread end that holds a block in its thread-local storage. */
#include <pthread.h>
#include <stdlib.h>

static __thread void *volatile held __attribute__((tls_model("initial-exec")));
static pthread_barrier_t barrier;
static pthread_t thread;

static void *hold(void *unused)
{
    held = malloc(120);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return unused;
}

__attribute__((constructor)) static void begin(void)
{
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, hold, NULL);
    pthread_barrier_wait(&barrier);
}

__attribute__((destructor)) static void end(void)
{
    pthread_barrier_wait(&barrier);
    pthread_join(thread, NULL);
}
