/* Calls malloc through an address that is only in a register, or in a frame of another thread. */
#include "../keep.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static sem_t started;

static void *keep_in_frame(void *unused)
{
    void *(*volatile allocate)(size_t size) = malloc;
    sem_post(&started);
    while (pause())
        free(allocate(1));
    return unused;
}

SITE static void serve(void *(*allocate)(size_t size))
{
    printf("%d\n", getpid());
    fflush(stdout);
    while (getchar() != EOF)
        free(keep(allocate(1)));
}

static void *allocate_nothing(size_t size)
{
    (void)size;
    return NULL;
}

int main(int argc, char **argv)
{
    if (strcmp(argv[argc - 1], "thread") == 0) {
        sem_init(&started, 0, 0);
        pthread_create(&(pthread_t){0}, NULL, keep_in_frame, NULL);
        sem_wait(&started);
    }
    if (strcmp(argv[argc - 1], "large") == 0)
        keep(memset(keep(malloc(80 << 20)), 1, 80 << 20));
    serve(strcmp(argv[argc - 1], "register") == 0 ? malloc : allocate_nothing);
    return 0;
}
