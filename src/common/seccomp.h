/* What a seccomp filter of at most BPF_MAXINSNS steps would do to the agent. Not thread-safe. */
#ifndef COMMON_SECCOMP_H
#define COMMON_SECCOMP_H

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whether there are arguments with which the system call is worse than refused. */
bool seccomp_might_kill(const struct sock_filter *steps, size_t count, uint32_t call);
/* The name of such a call among those of an agent, or NULL. */
const char *seccomp_fatal_call(const struct sock_filter *steps, size_t count, bool children);

#endif
