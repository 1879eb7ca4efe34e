/*
 * A bounded pool of threads. It has `size` places, and a task needs one to begin. The task gives
 * its place up while it waits, and also once it has computed for 10 ms, so that a long task cannot
 * hold up short ones. Threads are started when there is work for them, and all are joined. Every
 * function is safe on any thread.
 */
#ifndef COMMON_WORKERS_H
#define COMMON_WORKERS_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { WORKERS_MAX_SIZE = 1024, WORKERS_MAX_RANK = 2 };

struct workers;

/* The caller owns its memory. The pool does not touch it once `run` has begun. */
struct work {
    void (*run)(struct work *work);
    /*
     * A task may wait for one that has begun, or for one of a lower rank. It begins only if `rank`
     * more threads are free, so what it waits for can always run.
     */
    unsigned rank;
    struct work *prev, *next;
};

/* The processors that this process may run on. */
unsigned workers_default_size(void);
/* `max_threads` also counts the threads whose tasks wait. NULL when out of memory. */
struct workers *workers_create(unsigned size, unsigned max_threads);
/* Lets all tasks finish first. Not from a task. */
void workers_destroy(struct workers *workers);
/* 1 for NULL. */
unsigned workers_size(const struct workers *workers);

/* Starts the threads that tasks of all ranks need. Due before the first task. 0 or -errno. */
int workers_open(struct workers *workers);
/* Tasks of one rank begin in the order in which they came. */
void workers_submit(struct workers *workers, struct work *work);
/* Begins the task now, without waiting for a place. False if there are no threads for it. */
bool workers_start(struct workers *workers, struct work *work);
/* Waits until no task is left. False if CLOCK_MONOTONIC passes `deadline_ns` first. */
bool workers_drain(struct workers *workers, uint64_t deadline_ns);
/* Whether tasks are waiting to begin. */
bool workers_have_queue(struct workers *workers);
/* Whether the system has ever refused it a thread. */
bool workers_were_refused(struct workers *workers);
/* Whether a task has been waiting for a second because there are no threads for it. */
bool workers_are_starved(struct workers *workers);

/*
 * A task puts these around a wait for another process or another task, so that one more task can
 * compute meanwhile. They nest, and do nothing on a thread that is not a pool's.
 */
void workers_begin_wait(void);
void workers_end_wait(void);
/* Two common waits. The second returns false once CLOCK_MONOTONIC has passed `deadline_ns`. */
void workers_lock(pthread_mutex_t *lock);
bool workers_await(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_ns);

/*
 * Calls `run` for each index below `count`, in rising order of their starts, and returns when all
 * have returned. The caller takes part, and free workers help. `workers` may be NULL.
 */
void workers_each(struct workers *workers, size_t count, void (*run)(void *context, size_t index),
                  void *context);

#endif
