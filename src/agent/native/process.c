/* Hooks on the ways in which a process forks, ends, or names a thread. */
#include "agent/core/dynsym.h"
#include "agent/core/optional.h"
#include "agent/core/session.h"
#include "agent/core/thread_pool.h"

#include <stdlib.h>
#include <unistd.h>

static __typeof__(_exit) *real__exit;
static __typeof__(quick_exit) *real_quick_exit;
OPTIONAL_FUNCTION(pthread_setname_np, pthread_setname_np, ENOSYS)

#if !__GLIBC_PREREQ(2, 34)
pid_t _Fork(void);
#endif
static __typeof__(_Fork) *real__Fork;

static void find(void)
{
    real__exit = (__typeof__(real__exit))dynsym_next("_exit");
    real_quick_exit = (__typeof__(real_quick_exit))dynsym_next("quick_exit");
    real__Fork = (__typeof__(real__Fork))dynsym_next("_Fork");
    if (!real__Fork)
        dynsym_withdraw("_Fork");
}

static const struct agent_part process_part = {.find = find};
REGISTER(agent_parts, process_part);

/* Another library's constructor may get here before ours has run. */
static void ensure_found(void)
{
    if (!real__exit)
        thread_ensure_started();
}

/* Like fork, but runs no handlers, so ours are called here. */
EXPORT pid_t _Fork(void)
{
    ensure_found();
    /* Only a weak reference can get here then. */
    if (!real__Fork)
        return fork();
    session_before_fork();
    pid_t child = real__Fork();
    if (child == 0)
        session_after_fork_in_child();
    else
        session_after_fork_in_parent();
    return child;
}

EXPORT void _exit(int status)
{
    ensure_found();
    session_note_exit(status);
    real__exit(status);
    __builtin_unreachable();
}

EXPORT void _Exit(int status) __attribute__((alias("_exit")));

EXPORT void quick_exit(int status)
{
    ensure_found();
    session_note_exit(status);
    real_quick_exit(status);
    __builtin_unreachable();
}

struct renaming {
    pthread_t thread;
    const char *name;
};

static void rename_thread(void *argument)
{
    const struct renaming *renaming = argument;
    thread_pool_rename(renaming->thread, renaming->name);
}

EXPORT int pthread_setname_np(pthread_t thread, const char *name)
{
    ensure_found();
    int result = real_pthread_setname_np(thread, name);
    if (result == 0)
        thread_run_inside(rename_thread, &(struct renaming){thread, name});
    return result;
}
