/* The variables that load and configure the agent, here and in the programs that this one runs. */
#ifndef AGENT_NATIVE_PROCESSES_ENVIRONMENT_H
#define AGENT_NATIVE_PROCESSES_ENVIRONMENT_H

#include "protocol/settings.h"

/* False if the agent was not preloaded, and so is not asked to profile. */
bool environment_read(struct settings *settings);
/* Takes the agent and its settings out, in place. */
void environment_unload(char **variables);

/* `prefix` is a name and "=". */
bool environment_has(char *const *variables, const char *prefix);
/* Whether "NAME=VALUE" is one of the two that load and configure the agent. */
bool environment_is_own(const char *variable);
bool environment_names_other_run(char *const *variables);

/* The bytes that environment_restore needs; 0 if `variables` is right as it is. */
size_t environment_restored_size(char *const *variables);
/* Builds in `memory` a copy of `variables` that loads the agent, unless that would be fatal. */
char *const *environment_restore(char *const *variables, void *memory);

#endif
