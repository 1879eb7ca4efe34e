/* Eight threads pass blocks round a ring, so each frees and resizes what another allocated. */
#include "keep.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { THREADS = 8, SLOTS = 64, ROUNDS = 100000 };

static _Atomic(void *) slots[SLOTS];

SITE static void *make(void)
{
    return malloc(48);
}

SITE static void *resize(void *block)
{
    return realloc(block, 200);
}

static void *work(void *argument)
{
    unsigned seed = (unsigned)(size_t)argument;
    for (int round = 0; round < ROUNDS; round++) {
        void *block = atomic_exchange(&slots[rand_r(&seed) % SLOTS], make());
        if (round % 4 == 0)
            block = atomic_exchange(&slots[rand_r(&seed) % SLOTS], resize(block));
        free(block);
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < SLOTS; i++)
        free(slots[i]);
    return 0;
}
