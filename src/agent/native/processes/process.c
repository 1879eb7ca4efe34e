/* Hooks on the ways in which a process forks, ends, or names a thread. */
#include "agent/core/modules/dynsym.h"
#include "agent/core/modules/optional.h"
#include "agent/core/session.h"
#include "agent/core/threads/thread_pool.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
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

const struct agent_part process_part = {.find = find};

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

static _Noreturn void end_process(int status)
{
    ensure_found();
    session_note_exit(status);
    real__exit(status);
    __builtin_unreachable();
}

EXPORT void _exit(int status)
{
    end_process(status);
}

EXPORT void _Exit(int status) __attribute__((alias("_exit")));

static int point_streams_at_null(void)
{
    int null = open("/dev/null", O_RDWR);
    struct stat file;
    if (null < 0)
        return -1;
    if (fstat(null, &file) < 0 || !S_ISCHR(file.st_mode) || file.st_rdev != makedev(1, 3)) {
        close(null);
        errno = ENODEV;
        return -1;
    }
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    if (null > STDERR_FILENO)
        close(null);
    return 0;
}

/* Only for callers of glibc's, since a library may have a variable of this name. */
__asm__(".symver hook_daemon, daemon@GLIBC_2.2.5");
EXPORT __typeof__(daemon) hook_daemon;

/* glibc's own ends the parent without passing the hook on _exit. */
int hook_daemon(int keeps_directory, int keeps_streams)
{
    pid_t child = fork();
    if (child > 0)
        end_process(0);
    if (child < 0 || setsid() < 0)
        return -1;
    if (!keeps_directory)
        (void)!chdir("/");
    return keeps_streams ? 0 : point_streams_at_null();
}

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
