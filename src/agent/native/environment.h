/* The variables that load and configure the agent, here and in the programs that this one runs. */
#ifndef AGENT_NATIVE_ENVIRONMENT_H
#define AGENT_NATIVE_ENVIRONMENT_H

#include "protocol/settings.h"

/* False if the agent was not preloaded, and so is not asked to profile. */
bool environment_read(struct settings *settings);
/* Takes our variables out again if the parent had not meant to pass them on. */
void environment_hide(void);

/* The bytes that environment_restore needs; 0 if `variables` already loads the agent. */
size_t environment_restored_size(char *const *variables);
/* Builds in `memory` a copy of `variables` that loads the agent. */
char *const *environment_restore(char *const *variables, void *memory);

#endif
