#include "agent/native/processes/confinement.h"

#include "agent/core/modules/dynsym.h"
#include "agent/core/session.h"
#include "agent/core/stream/definitions.h"
#include "agent/core/threads/thread_pool.h"
#include "agent/native/processes/environment.h"
#include "agent/native/processes/successors.h"
#include "agent/native/scan/tracer.h"
#include "common/clock.h"
#include "common/linux.h"
#include "common/seccomp.h"

#include <errno.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic bool is_fatal, has_any_filter;

bool confinement_has_filter(void)
{
    return atomic_load(&has_any_filter);
}

bool confinement_is_fatal(void)
{
    return atomic_load(&is_fatal);
}

/* With NULL, the strict mode. */
static const char *fatal_call(const struct sock_fprog *filter)
{
    if (!filter)
        return "sendmsg";
    definitions_lock();
    bool runs_programs = !agent_settings.attached || agent_settings.children;
    const char *name = seccomp_fatal_call(filter->filter, filter->len, runs_programs);
    definitions_unlock();
    return name;
}

/* What the program is about to do: either of these. */
struct step {
    const char *mode; /* in words, one in which the agent's code would fault */
    const struct sock_fprog *filter;
};

static void end_session(struct step step, const char *call)
{
    if (step.mode)
        definitions_warn(true, 0, "recording stopped when the program %s", step.mode);
    else
        definitions_warn(true, 0,
                         "recording stopped when the program installed a seccomp filter that might "
                         "kill it for the agent's call of %s",
                         call);
    successors_give_up(program_invocation_short_name,
                       step.mode ? step.mode
                                 : "installed a seccomp filter that might kill the agent");
    struct shared_control *control = agent_control;
    atomic_store(&control->scan.is_confined, true);
    session_decline();
    agent_stop_parts();
    atomic_store(&control->sampling.state, SAMPLING_ABSENT);
    /* The filter may be for all threads, and some may be inside the agent still. */
    uint64_t deadline_ns = clock_now_ns() + agent_settings.max_stall_ms * NS_PER_MS;
    while (!thread_pool_vacate() && clock_now_ns() < deadline_ns)
        sched_yield();
}

static void prepare_for(struct step step)
{
    thread_ensure_started();
    /* A child of vfork would decide for its parent too. */
    if (thread_slot.state != THREAD_OUTSIDE || (session_is_open() && !session_is_this_process()))
        return;
    thread_set_state(THREAD_DELEGATING);
    struct host_state host = host_save();
    resume_lock();
    const char *call = step.mode ? NULL : fatal_call(step.filter);
    if ((call || step.mode) && !atomic_exchange(&is_fatal, true))
        environment_unload(environ);
    if ((call || step.mode) && session_is_open())
        end_session(step, call);
    else if (call || step.mode)
        session_decline();
    resume_unlock();
    host_restore(host);
    thread_leave();
}

void confinement_check(long number, long a, long b, long c)
{
    if (number == SYS_prctl && (int)a == PR_SET_TSC && (int)b == PR_TSC_SIGSEGV)
        prepare_for((struct step){.mode = "made reads of the time stamp counter fault"});
    if (number == SYS_prctl && (int)a == LINUX_PR_SET_SYSCALL_USER_DISPATCH && b)
        prepare_for((struct step){.mode = "began to trap system calls, as an emulator does"});
    bool by_prctl = number == SYS_prctl && (int)a == PR_SET_SECCOMP;
    if (!by_prctl && number != SYS_seccomp)
        return;
    /* Libraries probe for features with flags that are not allowed, or with no filter. */
    bool is_strict = by_prctl ? (int)b == SECCOMP_MODE_STRICT
                              : (int)a == SECCOMP_SET_MODE_STRICT && !(int)b && !c;
    bool has_filter = by_prctl ? (int)b == SECCOMP_MODE_FILTER : (int)a == SECCOMP_SET_MODE_FILTER;
    const struct sock_fprog *filter = has_filter ? (const struct sock_fprog *)c : NULL;
    if (is_strict || (filter && filter->filter && filter->len && filter->len <= BPF_MAXINSNS)) {
        atomic_store(&has_any_filter, true);
        prepare_for((struct step){.filter = filter});
    }
}

EXPORT int hook_prctl(int option, long a, long b, long c, long d) __asm__("prctl");

static __typeof__(hook_prctl) *real_prctl;

static void find(void)
{
    real_prctl = (__typeof__(real_prctl))dynsym_next("prctl");
}

const struct agent_part confinement_part = {.find = find};

int hook_prctl(int option, long a, long b, long c, long d)
{
    if (UNLIKELY(!real_prctl))
        find();
    if (option == PR_SET_PTRACER)
        return tracer_set_own((uint64_t)a);
    confinement_check(SYS_prctl, option, a, b);
    return real_prctl(option, a, b, c, d);
}
