/* The tracer's side of continuation_x86_64.h: which calls need the agent to finish them. */
#ifndef COMMON_PTRACE_UNFINISHED_X86_64_H
#define COMMON_PTRACE_UNFINISHED_X86_64_H

#include "common/procfs/tasks.h"
#include "common/ptrace/tracee_x86_64.h"

/* Where the agent's code for this is, or 0. `mappings` is from remote_read_mappings. */
uint64_t unfinished_find_code(pid_t pid, const struct array *mappings);

/* For a thread that is blocked there: whether it may matter when it began to wait. */
bool unfinished_may_be_timed(pid_t tid, const struct task_stop *stop);
/* If the thread waits in the agent's code, makes `stop` say where the program made the call. */
void unfinished_look_through(pid_t tid, struct task_stop *stop);

/*
 * For a thread that has just stopped, with both sets of registers as it had them. If it was in such
 * a call, or the agent was finishing one, changes both and returns true.
 */
bool unfinished_hand_over(struct tracee *tracee);
/* Whether it was in such a call. */
bool unfinished_is_in_call(const struct tracee *tracee);

#endif
