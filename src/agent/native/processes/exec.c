/* Hooks on exec and posix_spawn, which carry the agent into the program that they run. */
#include "agent/native/processes/exec.h"

#include "agent/core/modules/dynsym.h"
#include "agent/core/session.h"
#include "agent/core/threads/side_stack.h"
#include "agent/core/threads/thread.h"
#include "agent/native/processes/environment.h"
#include "agent/native/processes/successors.h"
#include "protocol/kinds.h"

#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FUNCTIONS(X) X(execve) X(execvpe) X(posix_spawn) X(posix_spawnp)
#define DECLARE(name) static __typeof__(name) *real_##name;
#define FIND(name) real_##name = (__typeof__(real_##name))dynsym_next(#name);

FUNCTIONS(DECLARE)

#if !__GLIBC_PREREQ(2, 34)
int execveat(int fd, const char *path, char *const arguments[], char *const variables[], int flags);
#endif

static void find(void)
{
    FUNCTIONS(FIND)
    if (!dynsym_next("execveat"))
        dynsym_withdraw("execveat");
}

const struct agent_part exec_part = {.find = find};

struct restoring {
    char *const *variables;
    size_t size;
    char *const *restored;
};

static void restore_in_thread(void *argument)
{
    struct restoring *restoring = argument;
    struct array *memory = &thread_slot.thread->variables;
    if (array_reserve(memory, 1, restoring->size))
        restoring->restored = environment_restore(restoring->variables, memory->items);
}

/* NULL if the stack has room for them, or the thread has no memory. */
static char *const *restore_off_stack(char *const *variables, size_t size)
{
    struct restoring restoring = {variables, .size = size};
    if (side_stack_is_needed(size) && thread_enter(0)) {
        struct host_state host = host_save();
        side_stack_run(restore_in_thread, &restoring);
        host_restore(host);
        thread_leave();
    }
    return restoring.restored;
}

/* Not in a block of their own, which a child of vfork would leave behind in the parent. */
#define CARRYING_AGENT(variables, size)                                                            \
    (!(size) ? (variables)                                                                         \
             : restore_off_stack(variables, size) ?: environment_restore(variables, alloca(size)))

struct joining {
    int fd;
    const char *name;
    size_t room;
    char *path;
};

static void join(void *argument)
{
    const struct joining *joining = argument;
    snprintf(joining->path, joining->room, "/dev/fd/%d%s%s", joining->fd, *joining->name ? "/" : "",
             joining->name);
}

enum exec_form { BY_PATH, BY_SEARCH, BY_DESCRIPTOR, BY_SYSTEM_CALL };

static int exec(enum exec_form form, int fd, const char *name, char *const *arguments,
                char *const *variables, int flags)
{
    const char *path = name;
    if (form == BY_DESCRIPTOR && name && name[0] != '/' && fd != AT_FDCWD) {
        size_t room = sizeof "/dev/fd/-2147483648/" + strnlen(name, PATH_MAX);
        char *joined = alloca(room);
        *joined = '\0';
        thread_run_inside(join, &(struct joining){fd, name, room, joined});
        path = joined;
    }
    struct successor successor = {path, form == BY_SEARCH, true, arguments, .variables = variables};
    size_t size = successor_prepare(&successor);
    pid_t pid = successor.since_ns ? getpid() : 0;
    successor_announce(&successor, pid, 0);
    variables = CARRYING_AGENT(variables, size);

    uint32_t is_ours = session_is_this_process();
    if (is_ours)
        session_note_exec();
    /* This tells the daemon that the socket's closing means exec, and not a stray close. */
    atomic_fetch_add(&agent_control->execs_pending, is_ours);
    int result = form == BY_PATH          ? real_execve(name, arguments, variables)
                 : form == BY_SYSTEM_CALL ? (int)syscall(SYS_execve, name, arguments, variables)
                 : form == BY_SEARCH
                     ? real_execvpe(name, arguments, variables)
                     : (int)syscall(SYS_execveat, fd, name, arguments, variables, flags);
    atomic_fetch_sub(&agent_control->execs_pending, is_ours);
    successor_announce(&successor, pid, EXEC_FAILED);
    return result;
}

long exec_by_system_call(long number, long a, long b, long c, long d, long e)
{
    return number == SYS_execve
               ? exec(BY_SYSTEM_CALL, -1, (char *)a, (char **)b, (char **)c, 0)
               : exec(BY_DESCRIPTOR, (int)a, (char *)b, (char **)c, (char **)d, (int)e);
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

static int spawn(bool search_path, pid_t *out, const char *name,
                 const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes,
                 char *const arguments[], char *const variables[])
{
    struct successor successor = {name, search_path, false, arguments, .variables = variables};
    size_t size = successor_prepare(&successor);
    pid_t unwanted;
    pid_t *pid = out ? out : &unwanted;
    int result = (search_path ? real_posix_spawnp : real_posix_spawn)(
        pid, name, actions, attributes, arguments, CARRYING_AGENT(variables, size));
    if (result == 0)
        successor_announce(&successor, *pid, 0);
    return result;
}

#define DEFINE_SPAWN(function, search_path)                                                        \
    EXPORT int function(pid_t *pid, const char *name, const posix_spawn_file_actions_t *actions,   \
                        const posix_spawnattr_t *attributes, char *const arguments[],              \
                        char *const variables[])                                                   \
    {                                                                                              \
        return spawn(search_path, pid, name, actions, attributes, arguments, variables);           \
    }

DEFINE_SPAWN(posix_spawn, false)
DEFINE_SPAWN(posix_spawnp, true)
