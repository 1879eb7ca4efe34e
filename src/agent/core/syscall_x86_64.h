/* A system call that passes no hook, ours included, and leaves errno alone. */
#ifndef AGENT_CORE_SYSCALL_X86_64_H
#define AGENT_CORE_SYSCALL_X86_64_H

/* Both return the result, or a negative errno. */
static inline long syscall_with_six(long number, long a, long b, long c, long d, long e, long f)
{
    register long fourth __asm__("r10") = d;
    register long fifth __asm__("r8") = e;
    register long sixth __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return number;
}

static inline long syscall_directly(long number, long a, long b, long c, long d)
{
    return syscall_with_six(number, a, b, c, d, 0, 0);
}

#endif
