/*
 * Tells whether a signal was sent to this process alone or to its whole group, which the kernel
 * does not say. A child waits in the group with all signals blocked, and is asked if it has it too.
 */
#ifndef CLIENTS_CLI_WITNESS_H
#define CLIENTS_CLI_WITNESS_H

#include <signal.h>
#include <stdbool.h>

/* All signals must be blocked. If it fails, no signal counts as the group's. */
void witness_start(void);
void witness_stop(void);

/* What the child does, when it is run with this option alone. */
#define WITNESS_OPTION "--signal-witness"
_Noreturn void witness_serve(void);

/* For a handler that blocks all signals. Ask once for each signal that arrives. */
bool witness_saw(const siginfo_t *info);

#endif
