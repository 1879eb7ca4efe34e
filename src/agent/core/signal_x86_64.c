#include "agent/core/signal_x86_64.h"

#include "agent/core/agent.h"
#include "agent/core/syscall_x86_64.h"
#include "common/kernel_action.h"
#include "common/ptrace/continuation_x86_64.h"
#include "common/sample_signal.h"

#include <errno.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HAS_RESTORER = 0x04000000, STACK_DISARMS = INT32_MIN, XSAVE_SOFTWARE_BYTES = 464 };
enum { SYSCALL_LENGTH = 2 };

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
    kernel_action_swap(number, NULL, &action);
    return (uintptr_t)action.handler > (uintptr_t)SIG_IGN ? action.handler : NULL;
}

bool signal_install(int number, signal_handler *handler)
{
    struct kernel_action action = {handler, SA_SIGINFO | SA_RESTART | SA_ONSTACK | HAS_RESTORER,
                                   signal_return, UINT64_MAX};
    return kernel_action_swap(number, &action, NULL) == 0;
}

void signal_unblock(int number)
{
    uint64_t bit = UINT64_C(1) << (number - 1);
    syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &bit, NULL, sizeof bit);
}

#define BIT(number) (UINT64_C(1) << ((number)-1))

#define SYNCHRONOUS                                                                                \
    (BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGILL) | BIT(SIGFPE) | BIT(SIGTRAP) | BIT(SIGSYS))

static uint64_t block(uint64_t mask)
{
    uint64_t before = 0;
    syscall_directly(SYS_rt_sigprocmask, SIG_BLOCK, (long)&mask, (long)&before, sizeof mask);
    return before;
}

uint64_t signal_block_asynchronous(void)
{
    return block(~(SYNCHRONOUS | BIT(__SIGRTMIN) | BIT(__SIGRTMIN + 1)));
}

uint64_t signal_block_with_glibcs(void)
{
    return block(~SYNCHRONOUS);
}

void signal_set_mask(uint64_t mask)
{
    syscall_directly(SYS_rt_sigprocmask, SIG_SETMASK, (long)&mask, 0, sizeof mask);
}

struct unwind_registers signal_registers(const ucontext_t *context)
{
    const greg_t *all = context->uc_mcontext.gregs;
    return (struct unwind_registers){(uint64_t)all[REG_RIP], (uint64_t)all[REG_RSP],
                                     (uint64_t)all[REG_RBP], (uint64_t)all[REG_R10]};
}

INTERNAL _Noreturn void signal_leave(ucontext_t *context, uint64_t features,
                                     const void *vector_state, const sigset_t *mask);
extern INTERNAL const char signal_leave_end[];

_Static_assert(offsetof(ucontext_t, uc_mcontext.gregs) == 40 && REG_R8 == 0 && REG_RDI == 8 &&
                   REG_RSP == 15 && REG_EFL == 17,
               "the assembly agrees with the context");

/*
 * Does what sigreturn would, which however also makes the kernel forget the rest of a sleep. Not
 * with iretq: under QEMU 7.2's emulation, that is a fault in the kernel.
 */
__asm__(".pushsection .text\n"
        "signal_leave:\n"
        "mov %rdi, %rbx\n"
        "mov %rdx, %rdi\n"
        "mov %esi, %eax\n"
        "mov %rsi, %rdx\n"
        "shr $32, %rdx\n"
        "xrstor64 (%rdi)\n"
        "subq $136, 160(%rbx)\n" /* rip goes below the red zone, where that state may have been */
        "mov 160(%rbx), %rax\n"
        "mov 168(%rbx), %rdx\n"
        "mov %rdx, (%rax)\n"
        "mov $14, %eax\n" /* rt_sigprocmask */
        "mov $2, %edi\n"  /* SIG_SETMASK */
        "mov %rcx, %rsi\n"
        "xor %edx, %edx\n"
        "mov $8, %r10d\n"
        "syscall\n"
        "push 176(%rbx)\n" /* flags */
        "popfq\n"
        "lea 40(%rbx), %rsp\n"
        ".irp name, r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp\n"
        "pop %\\name\n"
        ".endr\n"
        "ret $128\n"
        "signal_leave_end:\n"
        ".popsection");

static const struct _fpx_sw_bytes *vector_layout(const ucontext_t *context)
{
    return (const void *)((const char *)context->uc_mcontext.fpregs + XSAVE_SOFTWARE_BYTES);
}

static bool needs_sigreturn(const ucontext_t *context)
{
    uint64_t shadow_stack = 0;
    __asm__ volatile("rdsspq %0" : "+r"(shadow_stack));
    return shadow_stack || context->uc_stack.ss_flags & STACK_DISARMS ||
           vector_layout(context)->magic1 != FP_XSTATE_MAGIC1;
}

static _Noreturn void leave(ucontext_t *context)
{
    signal_leave(context, vector_layout(context)->xstate_bv, context->uc_mcontext.fpregs,
                 &context->uc_sigmask);
}

extern INTERNAL const char continuation_code[];

/*
 * Other calls get a timer's signal only once they have ended. io_uring_enter runs the kernel's CPU
 * timers itself, and then returns early. A continuation is told that a stop was the cause.
 */
static void resume_uring_wait(greg_t *all)
{
    struct continuation *call = (struct continuation *)all[REG_RSP];
    if (all[REG_RIP] != (greg_t)continuation_code + CONTINUATION_WAITING ||
        call->kind != CONTINUE_URING)
        return;
    call->result = all[REG_RAX];
    all[REG_RIP] = (greg_t)continuation_code + CONTINUATION_LANDING - SYSCALL_LENGTH;
}

void signal_undo_interruption(ucontext_t *context)
{
    greg_t *all = context->uc_mcontext.gregs;
    uintptr_t rip = (uintptr_t)all[REG_RIP];
    if (rip >= (uintptr_t)signal_leave && rip < (uintptr_t)signal_leave_end)
        leave(context);
    resume_uring_wait(all);
    uint32_t number;
    if (!sampling_read_note((uint64_t)all[REG_R11], &number))
        return;
    /* The instruction leaves the address after it in rcx. */
    bool has_failed = all[REG_RAX] == -EINTR && all[REG_RIP] == all[REG_RCX];
    /* A call that the kernel was about to resume fails too, once a handler has returned. */
    bool was_resuming =
        all[REG_RAX] == SYS_restart_syscall && all[REG_RIP] == all[REG_RCX] - SYSCALL_LENGTH;
    if (!has_failed && !was_resuming)
        return;
    bool resumes = number & SAMPLING_NOTE_RESUMABLE && !needs_sigreturn(context);
    all[REG_RAX] = resumes ? SYS_restart_syscall : number & ~(uint32_t)SAMPLING_NOTE_RESUMABLE;
    all[REG_RIP] = all[REG_RCX] - SYSCALL_LENGTH;
    if (resumes)
        leave(context);
}
