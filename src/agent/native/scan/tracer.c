#include "agent/native/scan/tracer.h"

#include "agent/core/session.h"
#include "agent/core/stream/link.h"
#include "agent/core/syscall_x86_64.h"
#include "agent/core/threads/thread.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

uint64_t tracer_daemon(void)
{
    /* An attach leaves the program's earlier choice alone: it may be what let the attach in. */
    return agent_settings.attached ? 0 : link_daemon_pid();
}

void tracer_name(uint64_t pid)
{
    if (pid)
        syscall_directly(SYS_prctl, PR_SET_PTRACER, (long)pid, 0, 0);
}

/* The kernel keeps the choice across an exec, as the settings do, but gives it to no child. */
static uint64_t own_tracer(void)
{
    return agent_settings.traced_pid == (uint64_t)getpid() ? agent_settings.own_tracer : 0;
}

static bool shuts_daemon_out(void)
{
    return own_tracer() && (int)own_tracer() != (int)PR_SET_PTRACER_ANY && tracer_daemon();
}

static void apply(void)
{
    atomic_store(&agent_control->scan.has_own_tracer, shuts_daemon_out());
    if (!own_tracer())
        tracer_name(tracer_daemon());
}

int tracer_set_own(uint64_t tracer)
{
    /* A library's constructor may get here first, and the agent's start would undo its choice. */
    thread_ensure_started();
    long result = syscall_directly(SYS_prctl, PR_SET_PTRACER, (long)tracer, 0, 0);
    if (result < 0) {
        errno = (int)-result;
        return -1;
    }
    if (session_is_this_process()) {
        agent_settings.own_tracer = tracer;
        agent_settings.traced_pid = (uint64_t)getpid();
        apply();
    }
    return 0;
}

void tracer_lend_to_daemon(void)
{
    if (shuts_daemon_out())
        tracer_name(tracer_daemon());
}

void tracer_take_back(void)
{
    if (shuts_daemon_out())
        tracer_name(own_tracer());
}

const struct agent_part tracer_part = {.start = apply, .forked = apply};
