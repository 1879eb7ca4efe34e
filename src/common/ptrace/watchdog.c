#include "common/ptrace/watchdog.h"

#include "common/clock.h"
#include "common/macros.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>

enum { MIN_PATIENCE_MS = 1000, RESETS_PER_PATIENCE = 8, STACK_SIZE = 256 << 10 };

static struct {
    bool is_running;
    uint64_t patience_ns;
    timer_t timer;
    pthread_t thread;
    sem_t stop;
} watchdog;

static void *put_off(void *unused)
{
    struct itimerspec expiry = {.it_value = clock_timespec(watchdog.patience_ns)};
    struct timespec next;
    do {
        timer_settime(watchdog.timer, 0, &expiry, NULL);
        next = clock_timespec(clock_now_ns() + watchdog.patience_ns / RESETS_PER_PATIENCE);
    } while (sem_clockwait(&watchdog.stop, CLOCK_MONOTONIC, &next) < 0);
    return unused;
}

void watchdog_start(uint64_t patience_ms)
{
    watchdog.patience_ns = MAX(patience_ms, MIN_PATIENCE_MS) * NS_PER_MS;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    if (timer_create(CLOCK_MONOTONIC, &event, &watchdog.timer) < 0)
        return;
    sem_init(&watchdog.stop, 0, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    watchdog.is_running = pthread_create(&watchdog.thread, &attributes, put_off, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    /* The thread may not have run yet when we are stopped. */
    if (watchdog.is_running)
        timer_settime(watchdog.timer, 0,
                      &(struct itimerspec){.it_value = clock_timespec(watchdog.patience_ns)}, NULL);
    else
        timer_delete(watchdog.timer);
}

void watchdog_stop(void)
{
    if (!watchdog.is_running)
        return;
    sem_post(&watchdog.stop);
    pthread_join(watchdog.thread, NULL);
    timer_delete(watchdog.timer);
    watchdog.is_running = false;
}
