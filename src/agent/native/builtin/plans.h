/* Gets the plan for a program that starts with the agent. From inside the agent. */
#ifndef AGENT_NATIVE_BUILTIN_PLANS_H
#define AGENT_NATIVE_BUILTIN_PLANS_H

#include "protocol/hook_plan.h"

/* Whether another process of the run has been told that this file needs no hooks. */
bool plans_is_known_to_be_empty(void);
/* Waits for the answer. Returns why there is none, or NULL. */
const char *plans_ask_daemon(struct hook_plan *out);

#endif
