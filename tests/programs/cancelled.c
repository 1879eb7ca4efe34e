/* Cancels a thread in each hooked call that is a cancellation point. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static sem_t semaphore;

static void *await_condition(void *unused)
{
    pthread_mutex_lock(&mutex);
    pthread_cancel(pthread_self());
    pthread_cond_wait(&condition, &mutex);
    return unused;
}

static void *await_semaphore(void *unused)
{
    pthread_cancel(pthread_self());
    sem_wait(&semaphore);
    return unused;
}

static void *await_shell(void *unused)
{
    pthread_cancel(pthread_self());
    (void)!system("exec sleep 60"); /* NOLINT(cert-env33-c) */
    return unused;
}

int main(void)
{
    void *(*const waits[])(void *) = {await_condition, await_semaphore, await_shell};
    sem_init(&semaphore, 0, 0);
    for (size_t i = 0; i < sizeof waits / sizeof *waits; i++) {
        pthread_t thread;
        void *result = NULL;
        if (pthread_create(&thread, NULL, waits[i], NULL) || pthread_join(thread, &result) ||
            result != PTHREAD_CANCELED)
            return 1;
    }
}
