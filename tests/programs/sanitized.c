/*
 * For builds with a sanitizer: works with threads, locks, libraries and children, then makes the
 * mistake that its argument names. With a second argument, it first waits for a line, and with
 * "busy" sleeps only now and then, after a thread has come and gone.
 */
#include <dlfcn.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t together;
static long total;
static volatile int shared, one = 1;
static char *volatile kept;

static APART void marked(void)
{
    char *volatile block = malloc(100);
    free(block);
}

static void *work(void *unused)
{
    pthread_barrier_wait(&together);
    for (int i = 0; i < 500; i++) {
        pthread_mutex_lock(&first);
        marked();
        total++;
        pthread_mutex_unlock(&first);
    }
#ifndef NO_MAPPING
    munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
#endif
    /* Long enough to be sampled. */
    for (struct timespec used = {0}; used.tv_nsec < 20000000;)
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return unused;
}

static void in_two_threads(void *(*run)(void *))
{
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, run, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

/* A relaxed atomic keeps the two writes apart in time, and is no synchronization. */
static void *race(void *unused)
{
    static int tickets, turn;
    int ticket = __atomic_fetch_add(&tickets, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(&turn, __ATOMIC_RELAXED) != ticket)
        usleep(100);
    shared = 1;
    __atomic_fetch_add(&turn, 1, __ATOMIC_RELAXED);
    while (__atomic_load_n(&turn, __ATOMIC_RELAXED) != 2)
        usleep(100);
    return unused;
}

static APART void nest(pthread_mutex_t *outer, pthread_mutex_t *inner)
{
    pthread_mutex_lock(outer);
    pthread_mutex_lock(inner);
    pthread_mutex_unlock(inner);
    pthread_mutex_unlock(outer);
}

/* In threads, whose stacks are gone by the time of the search for leaks. */
static void *leak(void *unused)
{
    static _Thread_local char *volatile block;
    block = malloc(4321);
    block = NULL;
    return unused;
}

static APART void err(const char *mistake)
{
    kept = malloc(8);
    if (strcmp(mistake, "race") == 0)
        in_two_threads(race);
    if (strcmp(mistake, "inversion") == 0)
        nest(&first, &second), nest(&second, &first);
    if (strcmp(mistake, "overflow") == 0)
        kept[7 + one] = 0;
    if (strcmp(mistake, "leak") == 0)
        in_two_threads(leak);
    if (strcmp(mistake, "unset") == 0 && kept[one])
        puts("set");
    if (strcmp(mistake, "wrap") == 0)
        shared = INT_MAX + one;
}

static void *rest(void *unused)
{
    return unused;
}

static int await_line(int is_busy)
{
    if (is_busy)
        in_two_threads(rest);
    if (write(1, "ready\n", 6) < 0)
        return -1;
    while (is_busy && !poll(&(struct pollfd){0, POLLIN, 0}, 1, 1))
        for (int i = 0; i < 300000; i++)
            free(kept = malloc(8));
    return (int)read(0, &(char){0}, 1);
}

int main(int count, char **arguments)
{
    if (count > 2 && await_line(strcmp(arguments[2], "busy") == 0) < 0)
        return 2;
    pthread_barrier_init(&together, NULL, 2);
    in_two_threads(work);
    /* What the loader allocates for it is no leak, which a sanitizer knows by the caller. */
    if (!dlopen("libanl.so.1", RTLD_NOW | RTLD_GLOBAL))
        return 3;
    int status = 0;
    if (fork() == 0) {
        marked();
        _exit(7);
    }
    wait(&status);
    printf("%ld %d %d\n", total, WEXITSTATUS(status), system("exit 0"));
    fflush(stdout);
    err(arguments[1]);
}
