/* Which system call a stopped thread is waiting in. */
#ifndef COMMON_PTRACE_RESTART_X86_64_H
#define COMMON_PTRACE_RESTART_X86_64_H

#include "common/ptrace/tracee_x86_64.h"

/*
 * The number with which the call can be made anew. After an earlier stop the kernel has replaced it
 * with that of restart_syscall, which fails after a signal's handler or a sigreturn. That number
 * is the result only if the arguments would suit more than one call.
 */
uint64_t restart_original_call(const struct tracee *tracee);

#endif
