/* ROUNDS MS: in each round, ten threads sleep and end. Prints the sum of all lifetimes in ms. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static _Atomic long lived_us;
static unsigned nap_us;

static long now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void *nap(void *born_us)
{
    usleep(nap_us);
    lived_us += now_us() - (long)born_us;
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long born_us = now_us();
    nap_us = (unsigned)atoi(argv[2]) * 1000;
    for (int round = atoi(argv[1]); round--;) {
        pthread_t threads[10];
        for (int i = 0; i < 10; i++)
            pthread_create(&threads[i], NULL, nap, (void *)now_us());
        for (int i = 0; i < 10; i++)
            pthread_join(threads[i], NULL);
    }
    nap((void *)born_us);
    printf("%ld\n", lived_us / 1000);
}
