/*
 * The agent's own lock, free when zeroed. Those of pthreads are hooked, and before glibc 2.34 they
 * do nothing or do not exist unless the program has loaded libpthread.
 */
#ifndef AGENT_CORE_THREADS_MUTEX_H
#define AGENT_CORE_THREADS_MUTEX_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct mutex {
    _Atomic uint32_t state;
    /* The owner's. */
    uint16_t uses;
    bool has_blocked;
    uint64_t signals; /* the mask to go back to */
};

void mutex_lock(struct mutex *mutex);
/* Blocks them for as long as the lock is held, but not during the wait. */
void mutex_lock_without_signals(struct mutex *mutex);
bool mutex_try_lock(struct mutex *mutex);
bool mutex_lock_within(struct mutex *mutex, uint64_t patience_ns);
void mutex_unlock(struct mutex *mutex);

/*
 * From now on, no signal handler of a native program runs on a thread that holds a lock. That costs
 * two system calls a lock, so it waits for a sign that a handler may not return.
 */
void mutex_keep_handlers_out(void);
/* Does so if the program handles a timer's signal. Locks ask by themselves now and then. */
void mutex_check_for_timeouts(void);
bool mutex_is_own(const struct mutex *mutex);
/* For a thread that has jumped out of the agent. Unlocks, and returns true, if it has the lock. */
bool mutex_abandon(struct mutex *mutex);

#endif
