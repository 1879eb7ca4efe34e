/*
 * Stops a thread of another process, and lets it go on as if nothing had happened. The kernel ties
 * a tracee to the thread that seized it, so one thread must make all the calls, and if that thread
 * ends, the tracee goes on. Results are 0 or a negative errno; -ESRCH means that it has ended.
 */
#ifndef COMMON_PTRACE_TRACEE_X86_64_H
#define COMMON_PTRACE_TRACEE_X86_64_H

#include "common/procfs/sleep.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

/* What a function may use below its stack pointer. */
enum { TRACEE_RED_ZONE = 128 };

struct tracee {
    /* Set by the caller, who zeroes the rest. */
    pid_t tid;
    uint64_t continuation; /* from unfinished_find_code. With 0, a timed wait starts afresh */

    struct user_regs_struct registers;  /* where it stopped, as the program sees that */
    struct user_regs_struct resumption; /* how it will go on */
    uint64_t call;                      /* if it is blocked: see restart_original_call */
    bool job_stopped;                   /* by SIGSTOP or the like, and will be again */
    bool is_unfinished;                 /* its call will suffer, for want of `continuation` */
    /* Once it has stopped: the latest time at which its call may have begun to wait. */
    struct sleep sleep;
    uint64_t asked_ns, stopped_ns;
};

/* Before it is seized: learns when its wait began, which a stop makes the kernel forget. */
void tracee_observe(struct tracee *tracee);
/* Asks it to stop, and does not wait: seize several, then await each. */
int tracee_seize(struct tracee *tracee);
/*
 * Signals that come first are delivered. After -ETIMEDOUT, as in an uninterruptible sleep, it will
 * still stop when it wakes: await it again, or end the tracing thread.
 */
int tracee_await(struct tracee *tracee, uint64_t deadline_ns);
/* For one that is stopped and unfinished, once the agent has been loaded. */
void tracee_set_continuation(struct tracee *tracee, uint64_t continuation);
/* For one that is stopped. */
void tracee_release(struct tracee *tracee);

/* Whether it was waiting in a system call, which will go on. `orig_rax` has the number. */
bool tracee_is_blocked(const struct tracee *tracee);
/* Whether a handler with SA_RESTART could run now, and no system call would fail for it. */
bool tracee_would_outlast_handler(const struct tracee *tracee);
/* Whether it waits in a call that a stop would cut short, such as a long write. Before seizing. */
bool tracee_is_mid_transfer(pid_t tid);

/* The kernel's results for a call that is to be restarted. */
enum { RESTART_SYS = 512, RESTART_NO_INTR = 513, RESTART_NO_HANDLER = 514, RESTART_BLOCK = 516 };

/* For diversions: the next stop's signal and event, as in `status >> 8`. 0 if WNOHANG finds none.
 */
int tracee_next_stop(pid_t tid, int options);
/*
 * The same, for a tracer of several threads. A wait would never return for a first thread that has
 * been killed, since the kernel tells of its end only once the others have been collected.
 */
int tracee_poll(pid_t tid, uint64_t deadline_ns);

#endif
