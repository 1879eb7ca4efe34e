/*
 * Does what each line of its input says, and answers with how many rounds that took. A flood goes
 * on until the next line comes.
 */
#include "agent/api/tapline.h"
#include "keep.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BLOCKS = 40000, THREADS = 3, RING = 1000, ROUNDS_IN_A_BATCH = 10000 };

static void *early[BLOCKS], *late[BLOCKS];
static void (*round_of_flood)(void **slot);
static atomic_long rounds;

SITE static void hold_early(void)
{
    for (size_t i = 0; i < BLOCKS; i++)
        early[i] = keep(malloc(100));
}

SITE static void hold_late(void)
{
    for (size_t i = 0; i < BLOCKS; i++)
        late[i] = keep(malloc(20000));
}

/* Of every four early blocks, one is freed, one grows, one fails to grow, and one is left. */
SITE static void change_early(void)
{
    volatile size_t too_much = PTRDIFF_MAX;
    for (size_t i = 0; i < BLOCKS; i += 4) {
        free(early[i]);
        early[i] = NULL;
        early[i + 1] = keep(realloc(early[i + 1], 30000));
        if (realloc(early[i + 2], too_much))
            abort();
    }
}

static void free_all(void)
{
    for (size_t i = 0; i < BLOCKS; i++) {
        free(early[i]);
        free(late[i]);
    }
}

/* Of the early blocks' size, so that their addresses are used again. */
SITE static void allocate(void **slot)
{
    free(*slot);
    *slot = keep(malloc(100));
}

SITE static void resize(void **slot)
{
    *slot = keep(realloc(*slot, 100));
}

/* Unlike the others, these events do not compress to nothing. */
SITE static void scatter(void **slot)
{
    static _Thread_local unsigned seed;
    free(*slot);
    *slot = keep(malloc((size_t)rand_r(&seed) % 1000));
}

SITE static void use_pool(void **slot)
{
    tapline_pool_alloc("ring", slot, sizeof *slot);
    tapline_pool_free("ring", slot);
}

static void *flood(void *unused)
{
    void *ring[RING] = {0};
    do {
        for (size_t i = 0; i < ROUNDS_IN_A_BATCH; i++)
            round_of_flood(&ring[i % RING]);
        rounds += ROUNDS_IN_A_BATCH;
    } while (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) <= 0);
    for (size_t i = 0; i < RING; i++)
        free(ring[i]);
    return unused;
}

static void flood_on_threads(void (*round)(void **slot))
{
    pthread_t threads[THREADS];
    round_of_flood = round;
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, flood, NULL);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void obey(const char *word)
{
    if (!strcmp(word, "early"))
        hold_early();
    else if (!strcmp(word, "late"))
        hold_late();
    else if (!strcmp(word, "change"))
        change_early();
    else if (!strcmp(word, "free"))
        free_all();
    else if (!strcmp(word, "allocate"))
        flood_on_threads(allocate);
    else if (!strcmp(word, "resize"))
        flood_on_threads(resize);
    else if (!strcmp(word, "scatter"))
        flood_on_threads(scatter);
    else if (!strcmp(word, "use_pool"))
        flood_on_threads(use_pool);
    else if (!strcmp(word, "fork") && fork())
        wait(NULL);
}

int main(void)
{
    /* Without stdio, whose buffers would add to the figures. */
    rounds = getpid();
    for (char line[64];;) {
        int length = snprintf(line, sizeof line, "%ld\n", atomic_exchange(&rounds, 0));
        ssize_t size = write(STDOUT_FILENO, line, (size_t)length) < 0
                           ? 0
                           : read(STDIN_FILENO, line, sizeof line);
        if (size <= 0)
            return 0;
        line[size - 1] = '\0';
        obey(line);
    }
}
