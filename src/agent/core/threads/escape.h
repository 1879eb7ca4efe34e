/*
 * A signal handler may interrupt a hook and never return to it: it jumps, throws, switches context
 * or ends its thread. This puts the thread and the agent's locks right again. None of it costs a
 * hook that returns anything.
 */
#ifndef AGENT_CORE_THREADS_ESCAPE_H
#define AGENT_CORE_THREADS_ESCAPE_H

#include <stdbool.h>
#include <stdint.h>

/* Whether a jump to the stack pointer `target` leaves the hook that a handler has interrupted. */
bool escape_leaves_hook(uintptr_t target);

/* Both are for a thread that is inside the agent. */

/* Before a jump to the stack pointer `target`. `may_return`: the hook may be resumed later. */
void escape_before_jump(uintptr_t target, bool may_return);
/*
 * For a hook that finds its thread inside. Unless the call is the allocator's or the agent's own,
 * it notes a missed event, or puts the thread outside if an unseen jump has left it there.
 */
void escape_examine_reentry(void);

#endif
