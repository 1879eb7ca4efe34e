/*
 * Whether the agent of an attach goes on into a program that the process runs. Nobody started that
 * process with Tapline in mind, so the agent is preloaded only where it is known to load.
 */
#ifndef AGENT_NATIVE_PROCESSES_FOLLOWING_H
#define AGENT_NATIVE_PROCESSES_FOLLOWING_H

#include "agent/core/agent.h"

/* See ATTACH_RUN. */
extern INTERNAL uint64_t following_run;

/* At an attach, once the session is open. Takes the hello socket. */
void following_begin(const char *file, int socket);
/* Closes the hello socket. */
void following_end(void);
/* False after a detach, even if the hooks are still in. Programs then inherit nothing of ours. */
bool following_goes_on(void);

/* What goes into LD_PRELOAD. An attach loads the agent from memory, and not by this path. */
const char *following_agent_file(void);

/*
 * With the lock of the definitions. Why the agent might not load into this program, worded to
 * follow its name; NULL if it will.
 */
const char *following_obstacle(const char *path);

#endif
