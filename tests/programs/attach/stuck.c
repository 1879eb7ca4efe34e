/* Has two threads asleep by the time of an attach, in the way that the argument names. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t mutexes[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_rwlock_t rwlocks[2] = {PTHREAD_RWLOCK_INITIALIZER, PTHREAD_RWLOCK_INITIALIZER};
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static const char *how;

static void *work(void *argument)
{
    uintptr_t own = (uintptr_t)argument;
    pthread_mutex_lock(&mutexes[own]);
    pthread_rwlock_wrlock(&rwlocks[own]);
    pthread_barrier_wait(&barrier);
    if (strcmp(how, "rwlocks") == 0)
        (own ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(&rwlocks[!own]);
    else if (strcmp(how, "mutexes") == 0 || (strcmp(how, "one") == 0 && own))
        pthread_mutex_lock(&mutexes[!own]);
    else if (strcmp(how, "one") == 0)
        pause();
    else
        pthread_cond_wait(&condition, &mutexes[own]);
    return NULL;
}

int main(int count, char **arguments)
{
    how = arguments[count - 1];
    pthread_barrier_init(&barrier, NULL, 3);
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_create(&thread, NULL, work, (void *)1);
    pthread_barrier_wait(&barrier);
    printf("%d\n", getpid());
    fflush(stdout);
    getchar();
    return 0;
}
