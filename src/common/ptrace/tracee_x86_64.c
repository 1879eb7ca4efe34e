#include "common/ptrace/tracee_x86_64.h"

#include "common/clock.h"
#include "common/io.h"
#include "common/procfs/status.h"
#include "common/procfs/tasks.h"
#include "common/ptrace/restart_x86_64.h"
#include "common/ptrace/unfinished_x86_64.h"
#include "common/sample_signal.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { FIRST_NAP_NS = 10000, LONGEST_NAP_NS = 500000 };

void tracee_observe(struct tracee *tracee)
{
    struct task_stop stop;
    if (task_read_stop((struct task){tracee->tid, tracee->tid}, &stop) > 0 &&
        unfinished_may_be_timed(tracee->tid, &stop))
        tracee->sleep = sleep_read(tracee->tid);
}

int tracee_seize(struct tracee *tracee)
{
    pid_t tid = tracee->tid;
    /* Without this option, a tracer that died at a system call would leave a SIGTRAP behind. */
    if (ptrace(PTRACE_SEIZE, tid, NULL, (long)PTRACE_O_TRACESYSGOOD) < 0)
        return -errno;
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    tracee->asked_ns = clock_now_ns();
    return 0;
}

int tracee_next_stop(pid_t tid, int options)
{
    /* A stop is left uncollected, so that its signal is still delivered if we are killed. */
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)tid, &info, WEXITED | WSTOPPED | WNOWAIT | __WALL | options) < 0)
        return errno == ECHILD ? -ESRCH : -errno;
    if (!info.si_pid || info.si_code == CLD_TRAPPED)
        return info.si_status;
    /* Its parent learns of the end only once we have. */
    waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | __WALL);
    return -ESRCH;
}

static void hide_interruption(struct tracee *tracee)
{
    struct user_regs_struct *registers = &tracee->registers;
    long number = (long)registers->orig_rax;
    tracee->resumption = *registers;
    tracee->is_unfinished = false;
    if (number < 0 || tracee->job_stopped)
        return;
    if (!unfinished_hand_over(tracee)) {
        tracee->is_unfinished = !tracee->continuation && unfinished_is_in_call(tracee);
        /* Calls such as epoll_wait fail after any stop. Now only a signal's handler makes them. */
        if ((long)registers->rax == -EINTR && number != SYS_close && number != SYS_restart_syscall)
            registers->rax = tracee->resumption.rax = (uint64_t)-RESTART_NO_HANDLER;
    }
    if (!tracee_is_blocked(tracee))
        return;
    tracee->call = restart_original_call(tracee);
    tracee->resumption.r11 = sampling_make_note(
        tracee->call, (long)registers->rax == -RESTART_BLOCK ? SAMPLING_NOTE_RESUMABLE : 0);
    ptrace(PTRACE_SETREGS, tracee->tid, NULL, &tracee->resumption);
}

void tracee_set_continuation(struct tracee *tracee, uint64_t continuation)
{
    tracee->continuation = continuation;
    if (tracee->is_unfinished)
        hide_interruption(tracee);
}

/* A thread that has slept again since it was observed is in another wait. */
static void date_sleep(struct tracee *tracee, unsigned stops)
{
    tracee->stopped_ns = clock_now_ns();
    if (!tracee->sleep.start_ns || sleep_read_number(tracee->tid) != tracee->sleep.number + stops)
        tracee->sleep.start_ns = tracee->asked_ns;
}

static bool is_zombie(pid_t tid)
{
    struct status status;
    status_read(tid, &status);
    return status_state(&status) == 'Z';
}

int tracee_poll(pid_t tid, uint64_t deadline_ns)
{
    for (long nap_ns = FIRST_NAP_NS;; nap_ns += nap_ns < LONGEST_NAP_NS ? nap_ns / 2 : 0) {
        bool has_ended = nap_ns >= LONGEST_NAP_NS && is_zombie(tid);
        int stop = tracee_next_stop(tid, WNOHANG);
        if (stop || has_ended)
            return stop ? stop : -ESRCH;
        if (clock_now_ns() >= deadline_ns)
            return -ETIMEDOUT;
        nanosleep(&(struct timespec){.tv_nsec = nap_ns}, NULL);
    }
}

int tracee_await(struct tracee *tracee, uint64_t deadline_ns)
{
    for (unsigned stops = 1;; stops++) {
        int stop = tracee_poll(tracee->tid, deadline_ns);
        if (stop < 0)
            return stop;
        if (stop >> 8 == PTRACE_EVENT_STOP) {
            tracee->job_stopped = (stop & 0xff) != SIGTRAP;
            /* If this fails, it has been killed, and the next round collects it. */
            if (ptrace(PTRACE_GETREGS, tracee->tid, NULL, &tracee->registers) < 0)
                continue;
            date_sleep(tracee, stops);
            hide_interruption(tracee);
            return 0;
        }
        /* Any stop uses up the request. */
        ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
        ptrace(PTRACE_CONT, tracee->tid, NULL, (long)(stop < NSIG ? stop : 0));
    }
}

void tracee_release(struct tracee *tracee)
{
    if (ptrace(PTRACE_DETACH, tracee->tid, NULL, NULL) < 0)
        tracee_await(tracee, clock_now_ns() + NS_PER_S / 10); /* killed meanwhile: collects it */
}

bool tracee_is_blocked(const struct tracee *tracee)
{
    long result = -(long)tracee->registers.rax;
    return (long)tracee->registers.orig_rax >= 0 &&
           (result == RESTART_SYS || result == RESTART_NO_INTR || result == RESTART_NO_HANDLER ||
            result == RESTART_BLOCK);
}

bool tracee_would_outlast_handler(const struct tracee *tracee)
{
    return !tracee_is_blocked(tracee) || (long)tracee->registers.rax == -RESTART_SYS ||
           (long)tracee->registers.rax == -RESTART_NO_INTR;
}

static bool is_transfer(long number, const uint64_t arguments[4])
{
    switch (number) {
    case SYS_write:
    case SYS_sendto:
        return arguments[2] > 512; /* less goes all at once */
    case SYS_writev:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
        return true;
    case SYS_recvfrom:
        return arguments[3] & MSG_WAITALL;
    case SYS_recvmsg:
        return arguments[2] & MSG_WAITALL;
    default:
        return false;
    }
}

bool tracee_is_mid_transfer(pid_t tid)
{
    struct task_stop stop;
    return task_read_stop((struct task){tid, tid}, &stop) > 0 &&
           is_transfer(stop.call, stop.arguments);
}
