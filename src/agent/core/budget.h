/*
 * How much the agent may map. Under RLIMIT_AS or RLIMIT_DATA it keeps to a sixteenth of the limit,
 * and leaves the last eighth to the program. Safe in handlers.
 */
#ifndef AGENT_CORE_BUDGET_H
#define AGENT_CORE_BUDGET_H

#include <stdbool.h>
#include <stddef.h>

/* Before mapping. */
bool budget_take(size_t size);
/* After unmapping, or failing to map. */
void budget_give_back(size_t size);
/* Whether half of the share is still free, and so memory may be spent on speed alone. */
bool budget_is_ample(void);
/* Has the session say that the agent has gone without memory that it needed. */
void budget_note_shortage(void);

#endif
