/* Signal actions as the kernel has them, for the two signals that libc's sigaction refuses. */
#ifndef COMMON_KERNEL_ACTION_H
#define COMMON_KERNEL_ACTION_H

#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

struct kernel_action {
    void (*handler)(int number, siginfo_t *info, void *context);
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

/* As sigaction: either pointer may be NULL, and it returns 0 or -1. */
static inline long kernel_action_swap(int number, const struct kernel_action *next,
                                      struct kernel_action *old)
{
    return syscall(SYS_rt_sigaction, number, next, old, sizeof next->mask);
}

#endif
