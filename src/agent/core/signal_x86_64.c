#include "agent/core/signal_x86_64.h"

#include "agent/core/agent.h"
#include "common/sample_signal.h"

#include <string.h>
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

bool signal_follows_stop(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_R11] == SAMPLING_COOKIE;
}

void signal_undo_interruption(ucontext_t *context)
{
    /* The call's number is gone, so this works where "mov $number, %eax" comes just before. */
    static const uint8_t ending[] = {0, 0, 0x0f, 0x05};
    enum { MOV_TO_EAX = 0xb8, SYSCALL_LENGTH = 2, LENGTH = 7 };
    greg_t *all = context->uc_mcontext.gregs;
    /* A call that the kernel was about to resume fails too, once a handler has returned. */
    bool was_resuming = all[REG_RAX] == SYS_restart_syscall && signal_follows_stop(context);
    const uint8_t *next = (const uint8_t *)all[REG_RIP] + (was_resuming ? SYSCALL_LENGTH : 0);
    if ((was_resuming || all[REG_RAX] == -EINTR) && (uintptr_t)next % PAGE_BYTES >= LENGTH &&
        next[-LENGTH] == MOV_TO_EAX && memcmp(next - sizeof ending, ending, sizeof ending) == 0)
        all[REG_RIP] = (greg_t)(next - LENGTH);
}
