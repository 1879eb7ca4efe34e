/*
 * Memory for the state of threads. Hooks read that without entering the agent, so unlike the rest
 * it is zeroed by a fork or a detach, and stays mapped for as long as a thread may point at it.
 */
#ifndef AGENT_CORE_THREADS_THREAD_SLABS_H
#define AGENT_CORE_THREADS_THREAD_SLABS_H

#include "agent/core/threads/thread.h"

/* Zeroed, or NULL. One caller at a time. */
struct thread *thread_slabs_carve(void);
/* Zeroes every state, and unmaps each slab in which no thread `is_alive`. */
void thread_slabs_retire(bool (*is_alive)(const struct thread *thread));
/* For a thread that no longer points at this retired state. */
void thread_slabs_release(const struct thread *retired);

#endif
