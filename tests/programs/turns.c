/*
 * Eight threads take turns, so that their events interleave as on eight cores. In each turn a
 * thread makes a temporary. In the first half it also makes a block that it keeps, and in the
 * second half it frees one of its neighbour's. The program prints its pid before and after, for a
 * line each.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Few enough for the lanes to hold while the daemon is stopped. */
enum { THREADS = 8, ROUNDS = 300 };

static sem_t *turns; /* on the heap, so that a wait reads the live blocks */
static sem_t done;
static void *volatile kept[THREADS][ROUNDS];
static void *volatile temporary;

static __attribute__((noinline)) void keep(size_t thread, size_t round)
{
    kept[thread][round] = malloc(100 + thread);
}

static __attribute__((noinline)) void borrow(void)
{
    temporary = malloc(5000);
    free(temporary);
}

static void *take_turns(void *argument)
{
    size_t thread = (size_t)argument;
    for (size_t round = 0; round < 2 * (size_t)ROUNDS; round++) {
        sem_wait(&turns[thread]);
        if (round < ROUNDS)
            keep(thread, round);
        else
            free(kept[(thread + 1) % THREADS][round - ROUNDS]);
        borrow();
        sem_post(&turns[(thread + 1) % THREADS]);
    }
    sem_post(&done);
    return NULL;
}

static void announce(void)
{
    printf("%d\n", getpid());
    fflush(stdout);
    while (getchar() > '\n')
        continue;
}

int main(void)
{
    turns = calloc(THREADS, sizeof *turns);
    sem_init(&done, 0, 0);
    for (size_t thread = 0; thread < THREADS; thread++) {
        sem_init(&turns[thread], 0, 0);
        pthread_create(&(pthread_t){0}, NULL, take_turns, (void *)thread);
    }
    announce();
    sem_post(&turns[0]);
    for (size_t thread = 0; thread < THREADS; thread++)
        sem_wait(&done);
    announce();
    return 0;
}
