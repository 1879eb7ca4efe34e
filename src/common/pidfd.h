/* Descriptors of processes. glibc has functions for them only from 2.36 on. */
#ifndef COMMON_PIDFD_H
#define COMMON_PIDFD_H

#include "common/linux.h"

#include <unistd.h>

/* Each returns -1 and sets errno if it fails. */

static inline int pidfd_for(pid_t pid, unsigned flags)
{
    return (int)syscall(SYS_pidfd_open, pid, flags);
}

static inline int pidfd_kill(int pidfd, int signal)
{
    return (int)syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0);
}

static inline int pidfd_copy_descriptor(int pidfd, int fd)
{
    return (int)syscall(SYS_pidfd_getfd, pidfd, fd, 0);
}

#endif
