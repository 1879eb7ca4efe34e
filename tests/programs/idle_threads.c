/*
 * Usage: THREADS ALLOCATIONS. Starts threads with stacks of 64 KiB until it has that many or one
 * fails. Each allocates and then waits. Prints the threads, the mappings, and VmSize and VmRSS in
 * KiB, and exits after the next line or the end of its input.
 */
#include "keep.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static sem_t started;
static int allocations;

static void *marked(void *unused)
{
    for (int i = 0; i < allocations; i++)
        free(keep(malloc(10)));
    sem_post(&started);
    for (;;)
        pause();
    return unused;
}

int main(int count, char **words)
{
    int threads = 0, mappings = 0;
    long size = 0, resident = 0;
    allocations = atoi(words[2]);
    if (count > 3 && (puts("ready"), fflush(stdout), getchar() == EOF))
        return 2;
    FILE *maps = fopen("/proc/self/maps", "r"), *statm = fopen("/proc/self/statm", "r");
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 65536);
    sem_init(&started, 0, 0);
    for (; threads < atoi(words[1]) && !pthread_create(&(pthread_t){0}, &attributes, marked, NULL);
         threads++)
        sem_wait(&started);
    for (int letter; (letter = getc(maps)) != EOF;)
        mappings += letter == '\n';
    if (fscanf(statm, "%ld %ld", &size, &resident) != 2)
        return 3;
    printf("%d %d %ld %ld\n", threads, mappings, size * 4, resident * 4);
    fflush(stdout);
    getchar();
    _exit(0);
}
