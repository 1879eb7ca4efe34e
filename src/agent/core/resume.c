#include "agent/core/resume.h"

#include "agent/core/modules/dynsym.h"
#include "agent/core/modules/loader.h"
#include "agent/core/session.h"
#include "agent/core/signal_x86_64.h"
#include "agent/core/stream/definitions.h"
#include "agent/core/stream/link.h"
#include "agent/core/threads/mutex.h"
#include "agent/core/threads/side_stack.h"
#include "agent/core/threads/thread.h"
#include "common/clock.h"
#include "common/glibc/threads.h"

#include <sys/prctl.h>
#include <unistd.h>

/* Each refusal doubles the wait for the next hello, from two seconds to about 17 minutes. */
enum { MAX_DOUBLINGS = 9 };

_Atomic time_t resume_looked_at;

static PER_PROCESS struct mutex lock;
static PER_PROCESS unsigned refusals;

static __typeof__(pthread_mutex_trylock) *try_mutex, *unlock_mutex;

static void find(void)
{
    try_mutex = dynsym_of_glibc("pthread_mutex_trylock");
    unlock_mutex = dynsym_of_glibc("pthread_mutex_unlock");
}

static bool release_lock(void)
{
    mutex_abandon(&lock);
    return true;
}

const struct agent_part resume_part = {.find = find, .escaped = release_lock};

void resume_lock(void)
{
    mutex_lock(&lock);
}

bool resume_try_lock(void)
{
    return mutex_try_lock(&lock);
}

void resume_unlock(void)
{
    mutex_unlock(&lock);
}

/* Keeps the list of modules as it is. The lock is recursive, and this hook may be the loader's. */
static bool hold_loader(void)
{
    struct glibc_loader_locks *locks = loader_locks();
    if (!locks || glibc_loader_lock_owner(&locks->load, gettid()))
        return false;
    return try_mutex ? try_mutex(&locks->load) == 0 : glibc_is_single_threaded();
}

static void release_loader(void)
{
    if (try_mutex)
        unlock_mutex(&loader_locks()->load);
}

/* As a daemon of another version does, or one that does not admit this user. */
static bool has_refused(pid_t daemon)
{
    return link_was_refused() && (uint64_t)daemon == link_daemon_pid();
}

static bool is_too_soon(void)
{
    return clock_now_ns() - agent_control->start_ns < 2 * NS_PER_S << MIN(refusals, MAX_DOUBLINGS);
}

/* An attach that leaves children alone has not checked the filter for `socket` and `connect`. */
static bool may_connect(void)
{
    return !agent_settings.attached || prctl(PR_GET_SECCOMP) <= 0;
}

static bool is_ending(void)
{
    return atomic_load(&agent_control->exit_code) || atomic_load(&agent_control->execs_pending);
}

static void reopen(void *has_loader)
{
    if (!session_reopen())
        return;
    /* Otherwise each is defined when a stack first passes through it. */
    if (*(bool *)has_loader)
        modules_define_loaded();
    agent_restart_parts();
}

static void replace_session(pid_t daemon, bool has_loader)
{
    unsigned next_refusals = has_refused(daemon) ? refusals + 1 : 0;
    if (!session_suspend())
        return;
    refusals = next_refusals;
    /*
     * Taken while no other thread can have it: a collector may stop its owner, and we take no
     * signal. A runtime is not called with it, and leaves the agent's own thread alone.
     */
    if (agent_runtime == RUNTIME_NATIVE)
        definitions_lock();
    side_stack_run(reopen, &has_loader);
    if (agent_runtime == RUNTIME_NATIVE)
        definitions_unlock();
}

static void look(void)
{
    if (session_is_open() && resume_needs_polling())
        link_check();
    if (!resume_is_awaited())
        return;
    atomic_fetch_and(&agent_control->mode, ~(uint32_t)MODE_FREES);
    pid_t daemon = !is_ending() && may_connect() ? link_find_daemon() : -1;
    if (daemon < 0 || (has_refused(daemon) && is_too_soon()))
        return;
    bool has_loader = hold_loader();
    /* Sampling by the wall clock needs all modules from its start. */
    if (has_loader || !agent_settings.wall)
        replace_session(daemon, has_loader);
    if (has_loader)
        release_loader();
}

void resume_look(void)
{
    if (thread_slot.state != THREAD_OUTSIDE)
        return;
    atomic_store(&resume_looked_at, time(NULL));
    /* A child that was cloned without fork() still has its parent's control page. */
    if (session_is_untried()) {
        thread_ensure_started();
        return;
    }
    uint64_t signals = signal_block_with_glibcs();
    thread_set_state(THREAD_DELEGATING);
    struct host_state host = host_save();
    if (session_pid() == getpid() && resume_try_lock()) {
        look();
        resume_unlock();
    }
    host_restore(host);
    thread_leave();
    signal_set_mask(signals);
}
