/* Brings the parts of the agent up, at its first hook or its constructor, whichever comes first. */
#include "agent/core/modules/dynsym.h"
#include "agent/core/modules/loader.h"
#include "agent/core/modules/optional.h"
#include "agent/core/session.h"
#include "agent/core/threads/mutex.h"
#include "agent/core/threads/thread_pool.h"
#include "agent/native/heap/allocator.h"
#include "agent/native/processes/environment.h"

#include <stdlib.h>
#include <unistd.h>

static const char *own_path;

const char *agent_path(void)
{
    return own_path;
}

static void start_parts(void)
{
    AGENT_EACH_PART (part) {
        if (part->start)
            part->start();
    }
}

static void start(void)
{
    loader_find();
    allocator_find();
    optional_find_all();
    AGENT_EACH_PART (part) {
        if (part->find)
            part->find();
    }
    own_path = dynsym_own_module()->l_name;

    if (dynsym_loaded_late() || !environment_read(&agent_settings))
        session_decline();
    if (!session_ensure())
        return;
    modules_define_loaded();
    start_parts();
}

void agent_start(void)
{
    static struct mutex starting;
    static _Atomic bool started;
    if (atomic_load(&started))
        return;
    mutex_lock(&starting);
    if (!atomic_load(&started))
        start();
    atomic_store(&started, true);
    mutex_unlock(&starting);
}

static void at_exit(int status, void *unused)
{
    (void)unused;
    session_note_exit(status);
}

/* These take locks that the program may hold when it allocates, so no hook can register them. */
static void register_handlers(void *unused)
{
    (void)unused;
    static bool registered;
    if (registered)
        return;
    registered = true;
    thread_pool_watch_exits();
    pthread_atfork(session_before_fork, session_after_fork_in_parent, session_after_fork_in_child);
    on_exit(at_exit, NULL);
}

void agent_start_parts(void)
{
    register_handlers(NULL);
    start_parts();
}

void agent_restart_parts(void)
{
    start_parts();
}

void agent_stop_parts(void)
{
    AGENT_EACH_PART (part) {
        if (part->stop)
            part->stop();
    }
}

bool agent_start_with(const struct settings *settings)
{
    thread_ensure_started();
    if (session_is_open())
        return true;
    static struct error error;
    thread_set_state(THREAD_DELEGATING);
    struct host_state host = host_save();
    if (session_open_anew(settings, &error) == 0) {
        modules_define_loaded();
        agent_start_parts();
    }
    host_restore(host);
    thread_leave();
    return session_is_open();
}

__attribute__((constructor)) static void construct(void)
{
    thread_run_inside(register_handlers, NULL);
    /* The parent had not meant to pass our variables on. */
    if (agent_settings.hidden)
        environment_unload(environ);
}

/* AddressSanitizer's runtime refuses to start behind a preloaded library unless told otherwise. */
EXPORT const char *asan_default_options(void) __asm__("__asan_default_options");

const char *asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
