/* The lane for what events refer to: modules, stacks, names. The daemon reads it before theirs. */
#ifndef AGENT_CORE_STREAM_DEFINITIONS_H
#define AGENT_CORE_STREAM_DEFINITIONS_H

#include "common/map.h"
#include "protocol/codec.h"

bool definitions_open(void);

/* The lock also guards the tables that give out ids. The thread must be inside the agent. */
void definitions_lock(void);
/* The same, but no handler runs until it is let go, unless the thread had it already. */
void definitions_lock_without_signals(void);
/*
 * With all signals blocked. Fails if the interrupted code has the lock, or another thread keeps it:
 * that one may have been stopped by a collector that now waits for us. Later locks nest.
 */
bool definitions_lock_in_handler(uint64_t patience_ns);
void definitions_unlock(void);
bool definitions_lock_is_own(void);
/* For a thread that has jumped out of the agent. Returns false if it had the lock. */
bool definitions_abandon(void);
/* With the lock held. False while the daemon is not reading. */
bool definitions_put(const struct event *event);
/* With the lock held: defines something new, and files its number under `key`. 0 on failure. */
uint64_t definitions_number(struct map *numbers, uint64_t key, const struct event *event);

/* Takes the lock itself. `unmeasured` names the classes of which nothing can be seen. */
void definitions_warn(bool incomplete, uint32_t unmeasured, const char *format, ...) PRINTF(3, 4);

#endif
