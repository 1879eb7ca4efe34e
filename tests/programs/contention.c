/* Threads that wait for locks in known ways. The argument names the way. */
#include "keep.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __LINE__))

enum { WAITERS = 4, HOLD_US = 100000, ROUNDS = 200000, MANY = 5000 };

static pthread_mutex_t first_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t second_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static pthread_t threads[WAITERS];
static _Atomic pid_t tids[WAITERS];
static _Atomic int started;

static void fail(const char *what, int line)
{
    fprintf(stderr, "line %d: %s\n", line, what);
    exit(1);
}

static void announce(void)
{
    tids[started++] = gettid();
}

static bool is_in_futex(pid_t tid)
{
    char text[64];
    snprintf(text, sizeof text, "/proc/self/task/%d/syscall", tid);
    FILE *file = fopen(text, "r");
    bool found = file && fgets(text, sizeof text, file) && strtol(text, NULL, 10) == SYS_futex;
    if (file)
        fclose(file);
    return found;
}

/* One at a time, so that none is seen waiting for a lock of the profiler's. */
static void start_waiters(int count, void *(*run)(void *), void *argument)
{
    started = 0;
    for (int i = 0; i < count; i++) {
        tids[i] = 0;
        pthread_create(&threads[i], NULL, run, argument);
        while (!tids[i] || !is_in_futex(tids[i]))
            usleep(100);
    }
}

static void join(int count)
{
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void in_thread(void *(*run)(void *), void *argument)
{
    pthread_create(threads, NULL, run, argument);
    join(1);
}

static SITE void *wait_for_mutex(void *mutex)
{
    announce();
    pthread_mutex_lock(mutex);
    pthread_mutex_unlock(mutex);
    return NULL;
}

/* Not a SITE: its last call becomes a jump, as in real programs. */
static __attribute__((noinline)) void hold_mutex(pthread_mutex_t *mutex, int waiters)
{
    pthread_mutex_lock(mutex);
    start_waiters(waiters, wait_for_mutex, mutex);
    usleep(HOLD_US);
    pthread_mutex_unlock(mutex);
}

static SITE void holder(void)
{
    hold_mutex(&first_lock, WAITERS);
    join(WAITERS);
}

static SITE pthread_mutex_t *make_account(void)
{
    char *block = keep(calloc(1, 300000));
    return (pthread_mutex_t *)(block + 200000);
}

static SITE void heap(void)
{
    hold_mutex(make_account(), 1);
    join(1);
}

static SITE void *read_table(void *unused)
{
    announce();
    pthread_rwlock_rdlock(&table_lock);
    pthread_rwlock_unlock(&table_lock);
    return unused;
}

static SITE void *write_table(void *unused)
{
    announce();
    pthread_rwlock_wrlock(&table_lock);
    pthread_rwlock_unlock(&table_lock);
    return unused;
}

static SITE void hold_to_write(void)
{
    pthread_rwlock_wrlock(&table_lock);
    start_waiters(2, read_table, NULL);
    usleep(HOLD_US);
    pthread_rwlock_unlock(&table_lock);
}

static SITE void hold_to_read(void)
{
    pthread_rwlock_rdlock(&table_lock);
    start_waiters(1, write_table, NULL);
    usleep(HOLD_US);
    pthread_rwlock_unlock(&table_lock);
}

static void rwlock(void)
{
    hold_to_write();
    join(2);
    hold_to_read();
    join(1);
}

static const struct timespec *soon(clockid_t clock)
{
    static struct timespec time;
    clock_gettime(clock, &time);
    time.tv_nsec += 10000000;
    time.tv_sec += time.tv_nsec / 1000000000;
    time.tv_nsec %= 1000000000;
    return &time;
}

static SITE void *give_up(void *unused)
{
    const clockid_t clock = CLOCK_MONOTONIC;
    errno = EDOM;
    CHECK(pthread_mutex_trylock(&first_lock) == EBUSY);
    CHECK(pthread_mutex_timedlock(&first_lock, soon(CLOCK_REALTIME)) == ETIMEDOUT);
    CHECK(pthread_mutex_clocklock(&first_lock, clock, soon(clock)) == ETIMEDOUT);
    CHECK(pthread_rwlock_tryrdlock(&table_lock) == EBUSY);
    CHECK(pthread_rwlock_trywrlock(&table_lock) == EBUSY);
    CHECK(pthread_rwlock_timedrdlock(&table_lock, soon(CLOCK_REALTIME)) == ETIMEDOUT);
    CHECK(pthread_rwlock_timedwrlock(&table_lock, soon(CLOCK_REALTIME)) == ETIMEDOUT);
    CHECK(pthread_rwlock_clockrdlock(&table_lock, clock, soon(clock)) == ETIMEDOUT);
    CHECK(pthread_rwlock_clockwrlock(&table_lock, clock, soon(clock)) == ETIMEDOUT);
    CHECK(errno == EDOM);
    return unused;
}

static SITE void timeouts(void)
{
    pthread_mutex_lock(&first_lock);
    pthread_rwlock_wrlock(&table_lock);
    in_thread(give_up, NULL);
    pthread_rwlock_unlock(&table_lock);
    pthread_mutex_unlock(&first_lock);
}

static void *die_holding(void *mutex)
{
    pthread_mutex_lock(mutex);
    return NULL;
}

static pthread_mutex_t *make_mutex(int type, int robustness)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutexattr_setrobust(&attributes, robustness);
    pthread_mutex_t *mutex = keep(malloc(sizeof(pthread_mutex_t)));
    pthread_mutex_init(mutex, &attributes);
    return mutex;
}

static void codes(void)
{
    pthread_mutex_t *robust = make_mutex(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST);
    in_thread(die_holding, robust);
    CHECK(pthread_mutex_lock(robust) == EOWNERDEAD);
    CHECK(pthread_mutex_unlock(robust) == 0);
    for (int i = 0; i < 3; i++)
        CHECK(pthread_mutex_lock(robust) == ENOTRECOVERABLE);

    pthread_mutex_t *checked = make_mutex(PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_STALLED);
    CHECK(pthread_mutex_unlock(checked) == EPERM);
    CHECK(pthread_mutex_lock(checked) == 0);
    CHECK(pthread_mutex_lock(checked) == EDEADLK);
    CHECK(pthread_mutex_trylock(checked) == EBUSY);

    pthread_mutex_t *recursive = make_mutex(PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_STALLED);
    CHECK(pthread_mutex_lock(recursive) == 0 && pthread_mutex_lock(recursive) == 0);
    CHECK(pthread_mutex_unlock(recursive) == 0 && pthread_mutex_unlock(recursive) == 0);
    CHECK(pthread_mutex_unlock(recursive) == EPERM);

    CHECK(pthread_mutex_clocklock(&first_lock, CLOCK_BOOTTIME, soon(CLOCK_BOOTTIME)) == EINVAL);
    CHECK(pthread_rwlock_timedwrlock(&table_lock, &(struct timespec){0, -1}) == EINVAL);
    CHECK(pthread_rwlock_wrlock(&table_lock) == 0);
    CHECK(pthread_rwlock_rdlock(&table_lock) == EDEADLK);
    CHECK(syscall(SYS_futex, 8, 137, 2, NULL, NULL, -1) == -1 && errno == EFAULT);
}

static void *wait_for_work(void *unused)
{
    pthread_mutex_lock(&first_lock);
    announce();
    while (started)
        pthread_cond_wait(&condition, &first_lock);
    pthread_mutex_unlock(&first_lock);
    return unused;
}

static void idle(void)
{
    start_waiters(1, wait_for_work, NULL);
    pthread_mutex_lock(&first_lock);
    started = 0;
    pthread_mutex_unlock(&first_lock);
    pthread_cond_signal(&condition);
    join(1);
}

static SITE void *take_first_then_second(void *unused)
{
    pthread_mutex_lock(&first_lock);
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&second_lock);
    return unused;
}

static SITE void *take_second_then_first(void *unused)
{
    pthread_mutex_lock(&second_lock);
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&first_lock);
    return unused;
}

/* The main thread waits behind the cycle, and is no part of it. */
static SITE void deadlock(void)
{
    pthread_barrier_init(&barrier, NULL, 3);
    pthread_create(&threads[0], NULL, take_first_then_second, NULL);
    pthread_create(&threads[1], NULL, take_second_then_first, NULL);
    pthread_barrier_wait(&barrier);
    puts("stuck");
    fflush(stdout);
    pthread_mutex_lock(&first_lock);
}

static SITE void *take_second_then_wait(void *unused)
{
    pthread_mutex_lock(&second_lock);
    announce();
    pthread_mutex_lock(&first_lock);
    return unused;
}

static void hold_up(int number)
{
    (void)number;
    started = 0;
    pause();
}

/* The lock changes hands many times, with its waiter held up, before the cycle closes. */
static SITE void barge(void)
{
    pthread_mutex_lock(&first_lock);
    start_waiters(1, take_second_then_wait, NULL);
    signal(SIGUSR1, hold_up);
    pthread_kill(threads[0], SIGUSR1);
    while (started)
        usleep(100);
    for (int i = 0; i < ROUNDS; i++) {
        pthread_mutex_unlock(&first_lock);
        pthread_mutex_lock(&first_lock);
    }
    puts("stuck");
    fflush(stdout);
    pthread_mutex_lock(&second_lock);
}

/* Holds the lock, with one waiter, from one line of input to the next. */
static SITE void on_request(void)
{
    while (getchar() != EOF) {
        pthread_mutex_lock(&first_lock);
        start_waiters(1, wait_for_mutex, &first_lock);
        puts("held");
        fflush(stdout);
        getchar();
        pthread_mutex_unlock(&first_lock);
        join(1);
        puts("free");
        fflush(stdout);
    }
}

static SITE void *count_up(void *counter)
{
    announce();
    for (int i = 0; i < ROUNDS; i++) {
        pthread_mutex_lock(&first_lock);
        ++*(long *)counter;
        if (i % 1000 == 0)
            sched_yield();
        pthread_mutex_unlock(&first_lock);
    }
    return NULL;
}

static void hammer(void)
{
    long counter = 0;
    pthread_mutex_lock(&first_lock);
    start_waiters(WAITERS, count_up, &counter);
    pthread_mutex_unlock(&first_lock);
    join(WAITERS);
    CHECK(counter == (long)WAITERS * ROUNDS);
}

static void *try_each(void *mutexes)
{
    for (int i = 0; i < MANY; i++)
        CHECK(pthread_mutex_trylock((pthread_mutex_t *)mutexes + i) == EBUSY);
    return NULL;
}

static SITE void many(void)
{
    pthread_mutex_t *mutexes = keep(calloc(MANY, sizeof(pthread_mutex_t)));
    for (int i = 0; i < MANY; i++)
        pthread_mutex_lock(&mutexes[i]);
    in_thread(try_each, mutexes);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } ways[] = {{"holder", holder},     {"heap", heap},     {"rwlock", rwlock},
                {"timeouts", timeouts}, {"codes", codes},   {"idle", idle},
                {"deadlock", deadlock}, {"hammer", hammer}, {"on_request", on_request},
                {"many", many},         {"barge", barge}};
    for (size_t i = 0; argc == 2 && i < sizeof ways / sizeof *ways; i++) {
        if (strcmp(argv[1], ways[i].name) == 0) {
            ways[i].run();
            return 0;
        }
    }
    return 2;
}
