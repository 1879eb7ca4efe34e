/*
 * Keeps a tracer running if its parent's cgroup is frozen. Each does nothing where the tracer is in
 * the right group already, or may not move. A move can take some milliseconds.
 */
#ifndef COMMON_PTRACE_FREEZER_H
#define COMMON_PTRACE_FREEZER_H

#include <sys/types.h>

/* Goes to the root of cgroup v1's freezer, where a frozen process could not even be killed. */
void freezer_leave_v1(void);
/* Goes to the cgroup v2 of the process that is to be traced, and so is frozen only with that. */
void freezer_join_v2(pid_t pid);

#endif
