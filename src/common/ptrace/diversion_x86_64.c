#include "common/ptrace/diversion_x86_64.h"

#include "common/clock.h"
#include "common/linux.h"
#include "common/ptrace/remote.h"
#include "common/sample_signal.h"

#include <cpuid.h>
#include <elf.h>
#include <errno.h>
#include <linux/rseq.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define STOP_PATIENCE_NS (10 * NS_PER_S)

enum {
    TEND_MS = 2,
    SYSCALL_SIZE = 2,
    SYSCALL_STOP = SIGTRAP | 0x80,
    DIRECTION_FLAG = 1 << 10,
    SHADOW_STACK_REGISTERS = 0x204,
    /* Places in the layout of XSAVE. */
    XSAVE_SOFTWARE_BYTES = 464,
    XSAVE_HEADER = 512,
    XSAVE_MIN_SIZE = 576,
    XSAVE_ALIGNMENT = 64,
};

/*
 * Any code with these bytes will do, whatever it was written for. The first are the ABI's way back
 * from a signal's handler, by which unwinders know one.
 */
static const uint8_t sigreturn_bytes[] = {0x48, 0xc7, 0xc0, SYS_rt_sigreturn, 0, 0, 0, 0x0f, 0x05};
static const uint8_t syscall_and_return_bytes[] = {0x0f, 0x05, 0xc3};

struct signal_frame {
    uint64_t return_address;
    ucontext_t context;
};

static void search_library(pid_t pid, const struct remote_mapping *library,
                           struct diversion_code *code)
{
    if (library && !code->sigreturn)
        code->sigreturn = remote_search(pid, library, sigreturn_bytes, sizeof sigreturn_bytes);
    if (library && !code->syscall_and_return)
        code->syscall_and_return =
            remote_search(pid, library, syscall_and_return_bytes, sizeof syscall_and_return_bytes);
}

int diversion_find_code(pid_t pid, const struct array *mappings, struct diversion_code *code)
{
    *code = (struct diversion_code){0};
    search_library(pid, remote_code_of(mappings, GLIBC_LIBC), code);
    /* The agent has both, and unlike other libraries it is never unloaded. */
    search_library(pid, remote_code_named(mappings, "/libtapline-agent.so"), code);
    return code->sigreturn && code->syscall_and_return ? 0 : -ENOENT;
}

/* Sigreturn forgets a call that was to be resumed, so the frame has it made again. */
static struct user_regs_struct with_call_repeated(const struct tracee *tracee)
{
    struct user_regs_struct registers = tracee->resumption;
    if (!tracee_is_blocked(tracee))
        return registers;
    registers.rip -= SYSCALL_SIZE;
    registers.rax = tracee->call;
    return registers;
}

static void fill_context(const struct diversion *diversion, ucontext_t *context)
{
    struct user_regs_struct saved = with_call_repeated(diversion->tracee);
    const unsigned long long general[NGREG] = {[REG_R8] = saved.r8,
                                               [REG_R9] = saved.r9,
                                               [REG_R10] = saved.r10,
                                               [REG_R11] = saved.r11,
                                               [REG_R12] = saved.r12,
                                               [REG_R13] = saved.r13,
                                               [REG_R14] = saved.r14,
                                               [REG_R15] = saved.r15,
                                               [REG_RDI] = saved.rdi,
                                               [REG_RSI] = saved.rsi,
                                               [REG_RBP] = saved.rbp,
                                               [REG_RBX] = saved.rbx,
                                               [REG_RDX] = saved.rdx,
                                               [REG_RAX] = saved.rax,
                                               [REG_RCX] = saved.rcx,
                                               [REG_RSP] = saved.rsp,
                                               [REG_RIP] = saved.rip,
                                               [REG_EFL] = saved.eflags,
                                               [REG_CSGSFS] = saved.cs | saved.ss << 48};
    memcpy(context->uc_mcontext.gregs, general, sizeof general);
    memcpy(&context->uc_sigmask, &diversion->signal_mask, sizeof diversion->signal_mask);
    /* The kernel passes over flags that make no sense, and so keeps the alternate stack. */
    context->uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE;
}

/* Sigreturn takes no more than the thread may use, which can be less than ptrace gives. */
static uint32_t size_in_use(uint64_t features)
{
    uint32_t size = XSAVE_MIN_SIZE;
    for (unsigned feature = 2; feature < 64; feature++) {
        unsigned length = 0;
        unsigned offset = 0;
        unsigned unused;
        if (features >> feature & 1)
            __get_cpuid_count(0xd, feature, &length, &offset, &unused, &unused);
        size = offset + length > size ? offset + length : size;
    }
    return size;
}

static bool write_frame(struct diversion *diversion, uint64_t top)
{
    uint8_t vector[DIVERSION_MAX_VECTOR_STATE + FP_XSTATE_MAGIC2_SIZE];
    memcpy(vector, diversion->vector_state, diversion->vector_size);
    struct _fpx_sw_bytes note = {.magic1 = FP_XSTATE_MAGIC1};
    memcpy(&note.xstate_bv, vector + XSAVE_HEADER, sizeof note.xstate_bv);
    note.xstate_bv |= 3; /* x87 and SSE, whose control words count even when they are idle */
    note.xstate_size = size_in_use(note.xstate_bv);
    note.extended_size = note.xstate_size + (uint32_t)FP_XSTATE_MAGIC2_SIZE;
    memcpy(vector + XSAVE_SOFTWARE_BYTES, &note, sizeof note);
    memcpy(vector + note.xstate_size, &(uint32_t){FP_XSTATE_MAGIC2}, FP_XSTATE_MAGIC2_SIZE);

    uint64_t vector_at = (top - note.extended_size) & -(uint64_t)XSAVE_ALIGNMENT;
    struct signal_frame frame = {.return_address = diversion->code.sigreturn};
    fill_context(diversion, &frame.context);
    frame.context.uc_mcontext.fpregs = (fpregset_t)vector_at;
    /* Aligned as just after a call. */
    uint64_t frame_at = ((vector_at - sizeof frame) & -(uint64_t)16) - sizeof frame.return_address;
    pid_t tid = diversion->tracee->tid;
    if (!remote_write(tid, vector_at, vector, note.extended_size) ||
        !remote_write(tid, frame_at, &frame, sizeof frame))
        return false;
    diversion->frame = frame_at;
    return true;
}

/* About to run `code`, which returns to the frame. No system call is to be restarted. */
static struct user_regs_struct registers_at(const struct diversion *diversion, uint64_t code)
{
    struct user_regs_struct registers = diversion->tracee->resumption;
    registers.rip = code;
    registers.rsp = diversion->frame + (code == diversion->code.sigreturn ? sizeof code : 0);
    registers.orig_rax = UINT64_MAX;
    registers.eflags &= ~(uint64_t)DIRECTION_FLAG;
    return registers;
}

static int park(const struct diversion *diversion)
{
    struct user_regs_struct registers = registers_at(diversion, diversion->code.sigreturn);
    return ptrace(PTRACE_SETREGS, diversion->tracee->tid, NULL, &registers) < 0 ? -errno : 0;
}

int diversion_use_stack(struct diversion *diversion, uint64_t top)
{
    top = top ? top : diversion->tracee->resumption.rsp - TRACEE_RED_ZONE;
    if (!diversion->begun)
        return -ECANCELED;
    return write_frame(diversion, top) ? park(diversion) : -EAGAIN;
}

/* The kernel would abort such a sequence, but not once it has seen the thread elsewhere. */
static bool in_restartable_sequence(const struct tracee *tracee)
{
    struct linux_rseq_configuration area = {0};
    uint64_t current = 0;
    struct rseq_cs sequence;
    return syscall(SYS_ptrace, LINUX_PTRACE_GET_RSEQ, tracee->tid, sizeof area, &area) > 0 &&
           remote_read(tracee->tid, area.address + offsetof(struct rseq, rseq_cs), &current,
                       sizeof current) &&
           remote_read(tracee->tid, current, &sequence, sizeof sequence) &&
           tracee->registers.rip - sequence.start_ip < sequence.post_commit_offset;
}

static uint64_t signal_bit(int number)
{
    return UINT64_C(1) << (number - 1);
}

/* If these were blocked, a fault would also reset the program's handler. */
static uint64_t fault_signals(void)
{
    return signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGILL) | signal_bit(SIGFPE) |
           signal_bit(SIGSYS);
}

int diversion_begin(struct diversion *diversion, struct tracee *tracee, struct diversion_code code)
{
    pid_t tid = tracee->tid;
    *diversion = (struct diversion){.tracee = tracee, .code = code, .word_fd = -1};
    uint8_t found[sizeof sigreturn_bytes];
    if (!remote_read(tid, code.sigreturn, found, sizeof found) ||
        memcmp(found, sigreturn_bytes, sizeof found) != 0)
        return -ESTALE;
    struct iovec state = {found, sizeof(uint64_t)};
    if (ptrace(PTRACE_GETREGSET, tid, (long)SHADOW_STACK_REGISTERS, &state) == 0)
        return -ENOTSUP;
    if (in_restartable_sequence(tracee))
        return -EAGAIN;

    state = (struct iovec){diversion->vector_state, sizeof diversion->vector_state};
    if (ptrace(PTRACE_GETREGSET, tid, (long)NT_X86_XSTATE, &state) < 0 ||
        ptrace(PTRACE_GETSIGMASK, tid, sizeof(uint64_t), &diversion->signal_mask) < 0)
        return -errno;
    diversion->vector_size = state.iov_len;
    diversion->begun = true;
    int rc = diversion_use_stack(diversion, 0);
    diversion->begun = rc == 0;
    /* Only now that the frame would put the mask back. */
    if (rc == 0)
        ptrace(PTRACE_SETSIGMASK, tid, sizeof(uint64_t), &(uint64_t){~fault_signals()});
    return rc;
}

static bool is_fault(pid_t tid, int stop)
{
    siginfo_t info;
    return stop < NSIG && signal_bit(stop) & fault_signals() &&
           ptrace(PTRACE_GETSIGINFO, tid, NULL, &info) == 0 && info.si_code > 0;
}

/* The signal that the thread is to go on with from this stop, or 0. */
static long signal_to_pass(pid_t tid, int stop)
{
    siginfo_t info;
    bool is_sample = stop == SAMPLING_SIGNAL && ptrace(PTRACE_GETSIGINFO, tid, NULL, &info) == 0 &&
                     info.si_code == SI_TIMER && info.si_int == SAMPLING_COOKIE;
    return stop < NSIG && !is_sample ? stop : 0;
}

/* Waits until it enters or leaves a system call with its next instruction at `rip`. */
static int await_syscall(struct diversion *diversion, uint64_t rip, struct user_regs_struct *now)
{
    pid_t tid = diversion->tracee->tid;
    for (;;) {
        int stop = diversion->has_company ? tracee_poll(tid, UINT64_MAX) : tracee_next_stop(tid, 0);
        if (stop < 0)
            return stop;
        bool arrived = stop == SYSCALL_STOP && ptrace(PTRACE_GETREGS, tid, NULL, now) == 0 &&
                       now->rip == rip && now->rsp - diversion->frame <= sizeof rip;
        if (arrived || is_fault(tid, stop)) {
            diversion->running = false;
            return arrived ? 0 : -EFAULT;
        }
        ptrace(PTRACE_SYSCALL, tid, NULL, signal_to_pass(tid, stop));
    }
}

static int resume(struct diversion *diversion, const struct user_regs_struct *registers)
{
    pid_t tid = diversion->tracee->tid;
    if (diversion->running || !diversion->begun)
        return diversion->begun ? -EBUSY : -ECANCELED;
    if ((registers && ptrace(PTRACE_SETREGS, tid, NULL, registers) < 0) ||
        ptrace(diversion->word_fd < 0 ? PTRACE_SYSCALL : PTRACE_CONT, tid, NULL, NULL) < 0)
        return -errno;
    diversion->running = true;
    return 0;
}

static int run_to_stop(struct diversion *diversion, const struct user_regs_struct *from,
                       uint64_t rip, struct user_regs_struct *now)
{
    int rc = resume(diversion, from);
    while (rc == 0 && (rc = await_syscall(diversion, rip, now)) == -EINTR)
        rc = 0;
    return rc;
}

long diversion_syscall(struct diversion *diversion, long number,
                       const uint64_t arguments[DIVERSION_ARGUMENTS])
{
    struct user_regs_struct registers = registers_at(diversion, diversion->code.syscall_and_return);
    registers.rax = (uint64_t)number;
    registers.rdi = arguments[0];
    registers.rsi = arguments[1];
    registers.rdx = arguments[2];
    registers.r10 = arguments[3];
    registers.r8 = arguments[4];
    registers.r9 = arguments[5];
    uint64_t after = registers.rip + SYSCALL_SIZE;
    /* It stops once on the way in, and once on the way out. */
    int rc = run_to_stop(diversion, &registers, after, &registers);
    rc = rc < 0 ? rc : run_to_stop(diversion, NULL, after, &registers);
    return rc < 0 ? rc : (long)registers.rax;
}

static int await_word(struct diversion *diversion)
{
    pid_t tid = diversion->tracee->tid;
    for (;;) {
        int ready = poll(&(struct pollfd){.fd = diversion->word_fd, .events = POLLIN}, 1, TEND_MS);
        if (ready)
            return ready < 0 ? -errno : 0;
        int stop = tracee_next_stop(tid, WNOHANG);
        if (stop < 0)
            return stop;
        if (stop && is_fault(tid, stop)) {
            diversion->running = false;
            diversion->word_fd = -1;
            return -EFAULT;
        }
        if (stop)
            ptrace(PTRACE_CONT, tid, NULL, signal_to_pass(tid, stop));
    }
}

int diversion_wait(struct diversion *diversion)
{
    if (diversion->word_fd >= 0)
        return await_word(diversion);
    struct user_regs_struct registers;
    int rc =
        await_syscall(diversion, diversion->code.sigreturn + sizeof sigreturn_bytes, &registers);
    if (rc < 0)
        return rc;
    /* Sigreturn becomes a harmless call. Skipping it would show seccomp the number -1. */
    registers = registers_at(diversion, diversion->code.sigreturn);
    registers.orig_rax = SYS_getpid;
    return run_to_stop(diversion, &registers, diversion->code.sigreturn, &registers);
}

int diversion_call(struct diversion *diversion, uint64_t function,
                   const uint64_t arguments[DIVERSION_ARGUMENTS])
{
    struct user_regs_struct registers = registers_at(diversion, function);
    registers.rax = 0;
    registers.rdi = arguments[0];
    registers.rsi = arguments[1];
    registers.rdx = arguments[2];
    registers.rcx = arguments[3];
    registers.r8 = arguments[4];
    registers.r9 = arguments[5];
    int rc = resume(diversion, &registers);
    return rc < 0 ? rc : diversion_wait(diversion);
}

int diversion_call_freely(struct diversion *diversion, uint64_t function,
                          const uint64_t arguments[DIVERSION_ARGUMENTS], int fd)
{
    diversion->word_fd = fd;
    return diversion_call(diversion, function, arguments);
}

int diversion_halt(struct diversion *diversion, uint64_t stack_bottom, struct tracee *where)
{
    *where = (struct tracee){.tid = diversion->tracee->tid};
    ptrace(PTRACE_INTERRUPT, where->tid, NULL, NULL);
    int rc = tracee_await(where, clock_now_ns() + STOP_PATIENCE_NS);
    uint64_t sp = where->registers.rsp;
    if (rc == 0 && (sp < stack_bottom || sp > diversion->frame + sizeof sp))
        rc = -ECANCELED;
    diversion->begun = rc == 0;
    diversion->running = false;
    diversion->word_fd = -1;
    return rc;
}

bool diversion_end(struct diversion *diversion)
{
    if (!diversion->begun)
        return false;
    diversion->begun = false;
    struct tracee *tracee = diversion->tracee;
    struct tracee meanwhile = {.tid = tracee->tid};
    /* Back to the kind of stop that it came from, after which the kernel resumes system calls. */
    ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
    if (!diversion->running && park(diversion) == 0)
        ptrace(PTRACE_CONT, tracee->tid, NULL, NULL);
    if (tracee_await(&meanwhile, clock_now_ns() + STOP_PATIENCE_NS) < 0 || park(diversion) < 0)
        return false;
    /* The general registers come last: until then, the frame still holds everything. */
    struct iovec state = {diversion->vector_state, diversion->vector_size};
    return ptrace(PTRACE_SETREGSET, tracee->tid, (long)NT_X86_XSTATE, &state) == 0 &&
           ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof(uint64_t), &diversion->signal_mask) == 0 &&
           ptrace(PTRACE_SETREGS, tracee->tid, NULL, &tracee->resumption) == 0;
}
