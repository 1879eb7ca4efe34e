/*
 * A bounded pool of threads. At most `size` tasks compute at a time. Threads are started when
 * there is work for them, and all are joined at the end. Every function is safe on any thread.
 */
#ifndef COMMON_WORKERS_H
#define COMMON_WORKERS_H

#include <stdbool.h>
#include <stddef.h>

enum { WORKERS_MAX_SIZE = 1024 };

struct workers;

/* The caller owns its memory. The pool does not touch it once `run` has begun. */
struct work {
    void (*run)(struct work *work);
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

/* Tasks begin in the order in which they came. */
void workers_submit(struct workers *workers, struct work *work);

/*
 * A task puts these around a wait for another process or another task, so that one more task can
 * compute meanwhile. They nest, and do nothing on a thread that is not a pool's.
 */
void workers_begin_wait(void);
void workers_end_wait(void);

/*
 * Calls `run` for each index below `count`, in rising order of their starts, and returns when all
 * have returned. The caller takes part, and free workers help. `workers` may be NULL.
 */
void workers_each(struct workers *workers, size_t count, void (*run)(void *context, size_t index),
                  void *context);

#endif
