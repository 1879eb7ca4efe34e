/* hold THREADS BLOCKS LEVELS ROUNDS: keeps BLOCKS live from 2^LEVELS stacks, and replaces ROUNDS.
 */
#include "../../programs/keep.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static size_t threads, blocks, levels, rounds;

SITE static void *descend(size_t path, size_t level)
{
    if (!level)
        return keep(malloc(40));
    if (path & 1)
        return keep(descend(path >> 1, level - 1));
    void *block = descend(path >> 1, level - 1);
    __asm__ volatile("nop");
    return block;
}

static void *work(void *unused)
{
    size_t count = blocks / threads;
    void **held = calloc(count, sizeof *held);
    for (size_t i = 0; i < count + rounds / threads; i++) {
        free(held[i % count]);
        held[i % count] = descend(i, levels);
    }
    return unused;
}

/* Prints the processor time that it took, in seconds, and stays until its input ends. */
int main(int argc, char **argv)
{
    size_t *settings[] = {&threads, &blocks, &levels, &rounds};
    for (int i = 1; i < argc && i <= 4; i++)
        *settings[i - 1] = strtoul(argv[i], NULL, 10);
    pthread_t workers[64];
    size_t started = 0;
    while (started < threads && started < 64 &&
           !pthread_create(&workers[started], NULL, work, NULL))
        started++;
    while (started)
        pthread_join(workers[--started], NULL);
    printf("%f\n", (double)clock() / CLOCKS_PER_SEC);
    fflush(stdout);
    return getchar() == EOF ? 0 : 1;
}
