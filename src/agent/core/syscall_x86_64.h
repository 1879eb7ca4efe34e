/* A system call that passes no hook, ours included, and leaves errno alone. */
#ifndef AGENT_CORE_SYSCALL_X86_64_H
#define AGENT_CORE_SYSCALL_X86_64_H

/* Returns the result, or a negative errno. */
static inline long syscall_directly(long number, long a, long b, long c, long d)
{
    register long fourth __asm__("r10") = d;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(fourth)
                     : "rcx", "r11", "memory");
    return number;
}

#endif
