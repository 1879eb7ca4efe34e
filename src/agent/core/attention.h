/*
 * Lets the daemon have something done by an agent that has no thread, where it may not use ptrace:
 * it sets MODE_ATTENTION, and the next thread that allocates or frees does the work.
 */
#ifndef AGENT_CORE_ATTENTION_H
#define AGENT_CORE_ATTENTION_H

/* For a hook that has found the bit set, before it enters the agent. */
void attention_give(void);

#endif
