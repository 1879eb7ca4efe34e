/* Leaves a program that is about to forbid itself a system call which the agent needs. */
#ifndef AGENT_NATIVE_PROCESSES_CONFINEMENT_H
#define AGENT_NATIVE_PROCESSES_CONFINEMENT_H

#include <stdbool.h>

/* Before the program makes this system call, whichever it is. */
void confinement_check(long number, long a, long b, long c);
/* Whether the agent has left. The filter is inherited, so no later program may load it. */
bool confinement_is_fatal(void);
/* Whether the program has asked for any filter. */
bool confinement_has_filter(void);

#endif
