/* Prints the nanoseconds that a lock and unlock take: locking mutex|rwlock THREADS. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { PAIRS = 10000000, MAX_THREADS = 16 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static long pairs_each;

static void *use_mutex(void *unused)
{
    for (long i = 0; i < pairs_each; i++) {
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    }
    return unused;
}

static void *use_rwlock(void *unused)
{
    for (long i = 0; i < pairs_each; i++) {
        pthread_rwlock_rdlock(&rwlock);
        pthread_rwlock_unlock(&rwlock);
    }
    return unused;
}

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* With 0 threads the main one does the work, and glibc takes its paths for a lone thread. */
int main(int argc, char **argv)
{
    long count = argc == 3 ? strtol(argv[2], NULL, 10) : -1;
    if (count < 0 || count > MAX_THREADS)
        return 2;
    void *(*use)(void *) = strcmp(argv[1], "mutex") == 0 ? use_mutex : use_rwlock;
    pairs_each = PAIRS / (count ? count : 1);
    pthread_t threads[MAX_THREADS];
    double start = now_ns();
    if (!count)
        use(NULL);
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, use, NULL);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    printf("%f\n", (now_ns() - start) / PAIRS);
}
