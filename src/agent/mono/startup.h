/*
 * The runtime raises no event while it starts, but it reads each of its variables at a fixed step.
 * So its own calls of getenv come through here.
 */
#ifndef AGENT_MONO_STARTUP_H
#define AGENT_MONO_STARTUP_H

#include <stdbool.h>

/* Gives the value that the runtime is to see. Either may be NULL. The runtime has locked its
 * environment, so a step must call nothing of Mono's that reads a variable. */
typedef char *startup_step(char *value);

/* From a part's `install`. Calls `step` when the variable is next read. False if it cannot. */
bool startup_await(const char *variable, startup_step *step);

#endif
