/*
 * A stack for the agent's slow paths, for when the program's own may be too short: a small
 * thread's, a fiber's, a signal handler's. There is one, under the definitions lock. Signals are
 * blocked on it, since a handler may need more room, or be a collector's that scans from its stack
 * pointer up.
 */
#ifndef AGENT_CORE_THREADS_SIDE_STACK_H
#define AGENT_CORE_THREADS_SIDE_STACK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef void side_work(void *argument);

/* False if the current stack is known to have room for any slow path, and for `extra` bytes. */
bool side_stack_is_needed(size_t extra);
/* From inside the agent. Where the side stack is not needed, it only calls `work`. */
void side_stack_run(side_work *work, void *argument);
/* The same for a handler, which stays on its own stack rather than wait long for the lock. */
void side_stack_run_in_handler(side_work *work, void *argument);
/* For a caller that has the lock, and has blocked all signals. */
void side_stack_switch(side_work *work, void *argument);

bool side_stack_holds(uintptr_t address);

#endif
