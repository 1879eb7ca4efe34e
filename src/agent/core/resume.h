/*
 * Opens a new session when a daemon is back at the socket of one that has gone. With no thread of
 * its own, the agent looks from within the program's hooks, at most once a second.
 */
#ifndef AGENT_CORE_RESUME_H
#define AGENT_CORE_RESUME_H

#include "agent/core/agent.h"

#include <time.h>

extern INTERNAL _Atomic time_t resume_looked_at;

/* True while no daemon has claimed the session, and so also once it has gone. */
ALWAYS_INLINE bool resume_needs_polling(void)
{
    return atomic_load_explicit(&agent_control->presence, memory_order_relaxed) & PRESENCE_GONE;
}

ALWAYS_INLINE bool resume_is_awaited(void)
{
    return atomic_load_explicit(&agent_control->presence, memory_order_relaxed) == PRESENCE_GONE;
}

/* From outside the agent, and safe in a handler. It may free all that the session held. */
void resume_look(void);

/* `time` is the cheapest clock: it reads one word. A runtime's hooks may come where none is safe.
 */
ALWAYS_INLINE void resume_poll(void)
{
    if (agent_runtime == RUNTIME_NATIVE &&
        UNLIKELY(time(NULL) != atomic_load_explicit(&resume_looked_at, memory_order_relaxed)))
        resume_look();
}

/* From inside the agent. No session is replaced while this is held. */
void resume_lock(void);
bool resume_try_lock(void);
void resume_unlock(void);

#endif
