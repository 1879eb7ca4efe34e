/* Hooks on the ways in which a process runs another program, forks, ends, or names a thread. */
#include "agent/core/definitions.h"
#include "agent/core/dynsym.h"
#include "agent/core/optional.h"
#include "agent/core/session.h"
#include "agent/core/thread_pool.h"
#include "agent/native/confinement.h"
#include "agent/native/environment.h"
#include "common/program.h"

#include <alloca.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FUNCTIONS(X)                                                                               \
    X(execve)                                                                                      \
    X(execvpe)                                                                                     \
    X(posix_spawn)                                                                                 \
    X(posix_spawnp)                                                                                \
    X(system)                                                                                      \
    X(popen)                                                                                       \
    X(_exit)                                                                                       \
    X(quick_exit)

#define DECLARE(name) static __typeof__(name) *real_##name;
#define FIND(name) real_##name = (__typeof__(real_##name))dynsym_next(#name);

FUNCTIONS(DECLARE)
OPTIONAL_FUNCTION(pthread_setname_np, pthread_setname_np, ENOSYS)

/* These two are new in glibc 2.34. */
#if !__GLIBC_PREREQ(2, 34)
int execveat(int fd, const char *path, char *const arguments[], char *const variables[], int flags);
pid_t _Fork(void);
#endif
DECLARE(_Fork)

static void find(void)
{
    FUNCTIONS(FIND)
    FIND(_Fork)
    if (!real__Fork) {
        dynsym_withdraw("_Fork");
        dynsym_withdraw("execveat");
    }
}

static const struct agent_part process_part = {.find = find};
REGISTER(agent_parts, process_part);

/* Another library's constructor may get here before ours has run. */
static void ensure_found(void)
{
    if (!real_execve)
        thread_ensure_started();
}

struct program {
    const char *name;
    bool search_path;
};

static void warn_of_obstacle(void *argument)
{
    const struct program *program = argument;
    static PER_IMAGE char path[PATH_MAX]; /* under the lock; a thread's stack may be too small */
    definitions_lock();
    const char *obstacle = !program->search_path               ? program_obstacle(program->name)
                           : program_find(program->name, path) ? program_obstacle(path)
                                                               : NULL;
    definitions_unlock();
    if (obstacle)
        definitions_warn(false, 0, "%s was run but not profiled: it %s", program->name, obstacle);
}

/* Returns the bytes needed for an environment that carries the agent along; 0 to leave it as it is.
 */
static size_t prepare(struct program program, char *const *variables, bool replaces_image)
{
    ensure_found();
    if (confinement_is_fatal())
        return environment_restored_size(variables);
    if (!session_is_open() || agent_settings.attached ||
        !(agent_settings.children || (replaces_image && session_is_this_process())))
        return 0;
    if (program.name)
        thread_run_inside(warn_of_obstacle, &program);
    return environment_restored_size(variables);
}

/* On the stack, because memory mapped by a child of vfork would stay behind in the parent. */
#define CARRYING_AGENT(variables, size)                                                            \
    ((size) ? environment_restore(variables, alloca(size)) : (variables))

enum exec_form { BY_PATH, BY_SEARCH, BY_DESCRIPTOR };

static int exec(enum exec_form form, int fd, const char *name, char *const *arguments,
                char *const *variables, int flags)
{
    struct program program = {form == BY_DESCRIPTOR ? NULL : name, form == BY_SEARCH};
    size_t size = prepare(program, variables, true);
    variables = CARRYING_AGENT(variables, size);

    /* This tells the daemon that the socket's closing means exec, and not a stray close. */
    uint32_t is_ours = session_is_this_process();
    atomic_fetch_add(&agent_control->execs_pending, is_ours);
    int result = form == BY_PATH ? real_execve(name, arguments, variables)
                 : form == BY_SEARCH
                     ? real_execvpe(name, arguments, variables)
                     : (int)syscall(SYS_execveat, fd, name, arguments, variables, flags);
    atomic_fetch_sub(&agent_control->execs_pending, is_ours);
    return result;
}

EXPORT int execve(const char *path, char *const arguments[], char *const variables[])
{
    return exec(BY_PATH, -1, path, arguments, variables, 0);
}

EXPORT int execv(const char *path, char *const arguments[])
{
    return exec(BY_PATH, -1, path, arguments, environ, 0);
}

EXPORT int execvpe(const char *name, char *const arguments[], char *const variables[])
{
    return exec(BY_SEARCH, -1, name, arguments, variables, 0);
}

EXPORT int execvp(const char *name, char *const arguments[])
{
    return exec(BY_SEARCH, -1, name, arguments, environ, 0);
}

EXPORT int execveat(int fd, const char *path, char *const arguments[], char *const variables[],
                    int flags)
{
    return exec(BY_DESCRIPTOR, fd, path, arguments, variables, flags);
}

EXPORT int fexecve(int fd, char *const arguments[], char *const variables[])
{
    if (fd < 0 || !variables) {
        errno = EINVAL;
        return -1;
    }
    return exec(BY_DESCRIPTOR, fd, "", arguments, variables, AT_EMPTY_PATH);
}

static int exec_list(enum exec_form form, const char *name, const char *first, va_list rest,
                     bool has_variables)
{
    va_list counting;
    va_copy(counting, rest);
    size_t count = 0;
    for (const char *argument = first; argument; argument = va_arg(counting, const char *))
        count++;
    va_end(counting);

    char **arguments = alloca((count + 1) * sizeof *arguments);
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(rest, char *);
    return exec(form, -1, name, arguments, has_variables ? va_arg(rest, char **) : environ, 0);
}

#define DEFINE_EXEC_LIST(function, form, has_variables)                                            \
    EXPORT int function(const char *name, const char *first, ...)                                  \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = exec_list(form, name, first, rest, has_variables);                            \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

DEFINE_EXEC_LIST(execl, BY_PATH, false)
DEFINE_EXEC_LIST(execlp, BY_SEARCH, false)
DEFINE_EXEC_LIST(execle, BY_PATH, true)

#define DEFINE_SPAWN(function, search_path)                                                        \
    EXPORT int function(pid_t *pid, const char *name, const posix_spawn_file_actions_t *actions,   \
                        const posix_spawnattr_t *attributes, char *const arguments[],              \
                        char *const variables[])                                                   \
    {                                                                                              \
        size_t size = prepare((struct program){name, search_path}, variables, false);              \
        variables = CARRYING_AGENT(variables, size);                                               \
        return real_##function(pid, name, actions, attributes, arguments, variables);              \
    }

DEFINE_SPAWN(posix_spawn, false)
DEFINE_SPAWN(posix_spawnp, true)

static void warn_of_shell(void *unused)
{
    (void)unused;
    definitions_warn(false, 0,
                     "commands run by system() or popen() were not profiled, because "
                     "the program had cleared LD_PRELOAD");
}

/* These two spawn from inside libc, where we cannot mend the environment. */
static void prepare_shell(void)
{
    if (prepare((struct program){0}, environ, false))
        thread_run_inside(warn_of_shell, NULL);
}

EXPORT int system(const char *command)
{
    prepare_shell();
    return real_system(command);
}

EXPORT FILE *popen(const char *command, const char *mode)
{
    prepare_shell();
    return real_popen(command, mode);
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

EXPORT void _Exit(int status)
{
    _exit(status);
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
