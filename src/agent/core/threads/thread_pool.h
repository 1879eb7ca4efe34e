/* Hands out per-thread state, and keeps the daemon told of threads' names. Call from inside the
 * agent. */
#ifndef AGENT_CORE_THREADS_THREAD_POOL_H
#define AGENT_CORE_THREADS_THREAD_POOL_H

#include "agent/core/threads/thread.h"

/* State for the calling thread; NULL when there is no memory or lane left. */
struct thread *thread_pool_take(void);

/* Whether any thread of this image has had an event. */
bool thread_pool_was_used(void);

/* Once the session is closed: wipes all threads' state. False while another one is inside. */
bool thread_pool_vacate(void);

/* Adds the pthread_t of each other thread that the agent knows and that has not ended. */
void thread_pool_list_others(struct array *handles);

/* `thread` is the calling one. */
void thread_pool_refresh_name(struct thread *thread);
void thread_pool_rename(pthread_t handle, const char *name);
void thread_pool_give_full_name(pthread_t handle, const char *name);

/* From the agent's constructor: arranges to read each thread's name once more as it ends. */
void thread_pool_watch_exits(void);

#endif
