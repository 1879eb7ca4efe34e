#include "agent/core/signal_x86_64.h"

#include "agent/core/agent.h"
#include "common/sample_signal.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HAS_RESTORER = 0x04000000 };

struct kernel_action {
    signal_handler *handler;
    unsigned long flags;
    void (*restorer)(void);
    uint64_t mask;
};

INTERNAL void signal_return(void);

/* Unwinders know a signal's frame by these very instructions. */
__asm__(".pushsection .text\n"
        "nop\n"
        "signal_return:\n"
        "movq $15, %rax\n"
        "syscall\n"
        "ret\n" /* for a tracer, which looks for these two side by side */

        ".globl signal_call_on_stack\n"
        ".hidden signal_call_on_stack\n"
        ".type signal_call_on_stack, @function\n"
        "signal_call_on_stack:\n"
        ".cfi_startproc\n"
        "push %rbp\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp\n"
        ".cfi_def_cfa_register %rbp\n"
        "mov %rdx, %rsp\n"
        "call *%rsi\n"
        "leave\n"
        ".cfi_def_cfa %rsp, 8\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size signal_call_on_stack, . - signal_call_on_stack\n"
        ".popsection");

signal_handler *signal_current(int number)
{
    struct kernel_action action = {0};
    syscall(SYS_rt_sigaction, number, NULL, &action, sizeof action.mask);
    return (uintptr_t)action.handler > (uintptr_t)SIG_IGN ? action.handler : NULL;
}

bool signal_install(int number, signal_handler *handler)
{
    struct kernel_action action = {handler, SA_SIGINFO | SA_RESTART | SA_ONSTACK | HAS_RESTORER,
                                   signal_return, UINT64_MAX};
    return syscall(SYS_rt_sigaction, number, &action, NULL, sizeof action.mask) == 0;
}

void signal_unblock(int number)
{
    uint64_t bit = UINT64_C(1) << (number - 1);
    syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &bit, NULL, sizeof bit);
}

struct unwind_registers signal_registers(const ucontext_t *context)
{
    const greg_t *all = context->uc_mcontext.gregs;
    return (struct unwind_registers){(uint64_t)all[REG_RIP], (uint64_t)all[REG_RSP],
                                     (uint64_t)all[REG_RBP], (uint64_t)all[REG_R10]};
}

void signal_undo_interruption(ucontext_t *context)
{
    enum { SYSCALL_LENGTH = 2 };
    greg_t *all = context->uc_mcontext.gregs;
    uint32_t number;
    if (!sampling_read_note((uint64_t)all[REG_R11], &number))
        return;
    /* The instruction leaves the address after it in rcx. */
    bool has_failed = all[REG_RAX] == -EINTR && all[REG_RIP] == all[REG_RCX];
    /* A call that the kernel was about to resume fails too, once a handler has returned. */
    bool was_resuming =
        all[REG_RAX] == SYS_restart_syscall && all[REG_RIP] == all[REG_RCX] - SYSCALL_LENGTH;
    if (has_failed || was_resuming) {
        all[REG_RAX] = number;
        all[REG_RIP] = all[REG_RCX] - SYSCALL_LENGTH;
    }
}
