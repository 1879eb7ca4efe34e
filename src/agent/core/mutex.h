/*
 * The agent's own lock, free when zeroed. Those of pthreads are hooked, and before glibc 2.34 they
 * do nothing or do not exist unless the program has loaded libpthread.
 */
#ifndef AGENT_CORE_MUTEX_H
#define AGENT_CORE_MUTEX_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct mutex {
    _Atomic uint32_t state;
};

void mutex_lock(struct mutex *mutex);
bool mutex_try_lock(struct mutex *mutex);
bool mutex_lock_within(struct mutex *mutex, uint64_t patience_ns);
void mutex_unlock(struct mutex *mutex);

#endif
