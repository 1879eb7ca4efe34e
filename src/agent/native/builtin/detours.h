/* The code between a function of the program and its hook. Each processor has a file for it. */
#ifndef AGENT_NATIVE_BUILTIN_DETOURS_H
#define AGENT_NATIVE_BUILTIN_DETOURS_H

#include "agent/native/heap/entry_points.h"
#include "protocol/attach.h"
#include "protocol/hook_plan.h"

/*
 * For each of the plan's hooks: sets the address in its entry, at which the function still works as
 * it did, and gives the patch that leads to the hook. Returns why it cannot be done, or NULL.
 */
const char *detours_create(const struct hook_plan *plan, uintptr_t bias, struct entry *entries,
                           struct code_patch *patches);

#endif
