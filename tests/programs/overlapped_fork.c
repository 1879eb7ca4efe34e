/*
 * Forks a child and a grandchild. With an argument, another thread allocates while the first fork
 * is under way: it is told to by a handler that runs after the agent's.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static sem_t asked, done;
static void *volatile kept;
static int overlaps;

static void *allocate(void *unused)
{
    /* Enough to have the clock to itself by the time of the fork. */
    for (int i = 0; i < 1000; i++)
        free(kept = malloc(10));
    sem_post(&done);
    sem_wait(&asked);
    kept = malloc(10);
    sem_post(&done);
    return unused;
}

static void prepare(void)
{
    if (!overlaps)
        return;
    sem_post(&asked);
    sem_wait(&done);
}

/* Handlers that are registered earlier run later, and this comes before any constructor. */
static void register_first(void)
{
    pthread_atfork(prepare, NULL, NULL);
}

__attribute__((used, section(".preinit_array"))) static void (*const first)(void) = register_first;

int main(int count, char **arguments)
{
    (void)arguments;
    sem_init(&asked, 0, 0);
    sem_init(&done, 0, 0);
    pthread_create(&(pthread_t){0}, NULL, allocate, NULL);
    sem_wait(&done);
    overlaps = count > 1;
    if (fork() == 0) {
        overlaps = 0;
        fork();
    }
    wait(NULL);
    return 0;
}
