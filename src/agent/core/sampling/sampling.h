/* CPU sampling for any runtime: the signal, the timers' starting and stopping, and the events. */
#ifndef AGENT_CORE_SAMPLING_SAMPLING_H
#define AGENT_CORE_SAMPLING_SAMPLING_H

#include "agent/core/stacks/stacks.h"

#include <signal.h>

/*
 * Gives the id of the interrupted stack. It runs in the signal's handler, one thread at a time,
 * with the definitions lock, on a roomy stack of ours. The thread may have been inside the agent.
 */
typedef uint32_t sampling_walker(struct stack_cache *cache, const ucontext_t *context,
                                 uint32_t thread, uint32_t periods);

/* From a walker that will call sampling_put itself, once it can tell the stack. */
#define SAMPLING_PUT_OFF UINT32_MAX

/* All but the last two are called from inside the agent. */

/* For each session but a forked child's, which follows by itself. */
void sampling_start(sampling_walker *walker);
/* Starts or stops the timers as the mode says. The daemon has this called, and so does a timer. */
void sampling_obey(void);
/* For a thread that has just begun. One that does not call this is found within a second. */
void sampling_add_own_thread(void);

/* With the definitions lock. */
void sampling_put(uint32_t thread, uint32_t stack, uint32_t periods);

/* The first thread that a program starts makes glibc put its own handler in place of ours. */
void sampling_keep_handler(void);

static inline bool sampling_is_running(void)
{
    return atomic_load(&agent_control->sampling.state) == SAMPLING_RUNNING;
}

#endif
