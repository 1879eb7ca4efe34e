/*
 * Linux resumes four calls through restart_syscall, and keeps their arguments in the registers.
 * The code before the instruction does not say which it was: libc may share it among many calls.
 */
#include "common/ptrace/restart_x86_64.h"

#include "common/clock.h"
#include "common/macros.h"
#include "common/ptrace/remote.h"

#include <linux/futex.h>
#include <poll.h>
#include <sys/syscall.h>

enum { MAX_DESCRIPTORS = 1 << 20, DESCRIPTORS_TO_READ = 16 };

static bool is_readable(pid_t tid, uint64_t address)
{
    return remote_read(tid, address, &(uint32_t){0}, sizeof(uint32_t));
}

static bool is_time(pid_t tid, uint64_t address)
{
    struct timespec time;
    return address % sizeof time.tv_sec == 0 && remote_read(tid, address, &time, sizeof time) &&
           time.tv_sec >= 0 && (uint64_t)time.tv_nsec < NS_PER_S;
}

/* Compilers widen an int with zeros or with its sign, so that no address on a stack looks like one.
 */
static bool is_int(uint64_t value)
{
    return value == (uint32_t)value || (int64_t)value == (int32_t)value;
}

static bool suits_poll(pid_t tid, const struct user_regs_struct *call)
{
    if (call->rsi > MAX_DESCRIPTORS || !is_int(call->rdx) || !(int)call->rdx)
        return false;
    /* The kernel has just cleared their results. */
    struct pollfd watched[DESCRIPTORS_TO_READ];
    size_t count = MIN(call->rsi, ARRAY_SIZE(watched));
    bool suits = !count || remote_read(tid, call->rdi, watched, count * sizeof *watched);
    for (size_t i = 0; suits && i < count; i++)
        suits = !watched[i].revents;
    return suits;
}

static bool suits_nanosleep(pid_t tid, const struct user_regs_struct *call)
{
    return is_time(tid, call->rdi) && (!call->rsi || is_readable(tid, call->rsi));
}

static bool suits_clock_nanosleep(pid_t tid, const struct user_regs_struct *call)
{
    return is_int(call->rdi) && (int)call->rdi <= CLOCK_TAI && !(int)call->rsi &&
           is_time(tid, call->rdx) && (!call->r10 || is_readable(tid, call->r10));
}

static bool suits_futex(pid_t tid, const struct user_regs_struct *call)
{
    int command = (int)call->rsi & FUTEX_CMD_MASK;
    return (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) && is_readable(tid, call->rdi) &&
           is_time(tid, call->r10);
}

uint64_t restart_original_call(const struct tracee *tracee)
{
    static const struct {
        uint64_t number;
        bool (*suits)(pid_t tid, const struct user_regs_struct *call);
    } calls[] = {{SYS_poll, suits_poll},
                 {SYS_nanosleep, suits_nanosleep},
                 {SYS_clock_nanosleep, suits_clock_nanosleep},
                 {SYS_futex, suits_futex}};
    uint64_t number = tracee->registers.orig_rax;
    size_t matches = 0;
    for (size_t i = 0; tracee->registers.orig_rax == SYS_restart_syscall && i < ARRAY_SIZE(calls);
         i++) {
        if (calls[i].suits(tracee->tid, &tracee->registers))
            number = matches++ ? SYS_restart_syscall : calls[i].number;
    }
    return number;
}
