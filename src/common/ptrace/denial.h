/* Why the kernel would not let this process trace another. */
#ifndef COMMON_PTRACE_DENIAL_H
#define COMMON_PTRACE_DENIAL_H

#include <stdbool.h>
#include <sys/types.h>

enum denial {
    DENIAL_TRACED, /* by someone else */
    DENIAL_YAMA_ALL,
    DENIAL_OTHER_USER,
    DENIAL_UNDUMPABLE,
    DENIAL_YAMA_UNPRIVILEGED,
    DENIAL_YAMA_UNRELATED, /* only ancestors may, and the one tracer that it has named */
    DENIAL_CONFINED,       /* by a security module or a seccomp filter; also if nothing else fits */
};

enum denial denial_find(pid_t tid);
/* Whether we may trace only our descendants, and those that have named us. */
bool denial_needs_consent(void);

#endif
