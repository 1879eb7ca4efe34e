/*
 * Names the threads that others wait for. A holder gives its stack when it has let the lock go, and
 * only if someone was waiting, so a lock that nobody else wants costs one look at a table.
 */
#ifndef AGENT_NATIVE_LOCKS_HOLDERS_H
#define AGENT_NATIVE_LOCKS_HOLDERS_H

#include "agent/core/threads/thread.h"

enum { HOLDERS_SLOT_BITS = 12 };

/* How many threads wait, by the hash of the lock. Locks that share a slot only send more events. */
extern INTERNAL _Atomic uint32_t holders_wanted[1 << HOLDERS_SLOT_BITS];

ALWAYS_INLINE _Atomic uint32_t *holders_slot(const void *lock)
{
    return &holders_wanted[(uintptr_t)lock * 0x9e3779b97f4a7c15U >> (64 - HOLDERS_SLOT_BITS)];
}

ALWAYS_INLINE bool holders_are_wanted(const void *lock)
{
    return atomic_load_explicit(holders_slot(lock), memory_order_relaxed);
}

/* These two pair up, inside the agent too. `frame` is that of the hook that takes the lock. */
ALWAYS_INLINE void holders_push(const uint64_t *frame)
{
    struct thread *thread = thread_slot.thread;
    thread->lock_calls[thread->locks_held++ % THREAD_LOCK_CALLS] =
        (struct lock_call){frame[0], frame, frame[1]};
}

ALWAYS_INLINE void holders_pop(void)
{
    thread_slot.thread->locks_held--;
}

/* Where the lock of the latest holders_pop was taken. */
ALWAYS_INLINE struct lock_call holders_popped(const struct thread *thread)
{
    return thread->lock_calls[thread->locks_held % THREAD_LOCK_CALLS];
}

void holders_add_waiter(const void *lock);
/* A waiter that gave up still wants to know who held the lock. */
void holders_remove_waiter(const void *lock, bool gave_up);

/* For a lock that is wanted. If holders_releasing returns true, holders_released is due. */
void holders_taken(const void *lock);
bool holders_releasing(const void *lock);
void holders_released(struct lock_call taken_at, const uint64_t *frame);

#endif
