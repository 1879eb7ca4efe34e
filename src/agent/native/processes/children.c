/*
 * Hooks on the functions that wait for a child. One that was killed could not read its own peak
 * RSS, but the kernel adds it to the figures of the parent that reaps it. --max-rss needs those.
 */
#include "agent/core/agent.h"
#include "agent/core/modules/dynsym.h"
#include "agent/core/stream/patience.h"
#include "agent/core/threads/side_stack.h"
#include "agent/native/processes/confinement.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/wait.h>

static __typeof__(wait) *real_wait;
static __typeof__(waitpid) *real_waitpid;
static __typeof__(wait3) *real_wait3;
static __typeof__(wait4) *real_wait4;
static __typeof__(waitid) *real_waitid;

static void find(void)
{
    real_wait = (__typeof__(real_wait))dynsym_next("wait");
    real_waitpid = (__typeof__(real_waitpid))dynsym_next("waitpid");
    real_wait3 = (__typeof__(real_wait3))dynsym_next("wait3");
    real_wait4 = (__typeof__(real_wait4))dynsym_next("wait4");
    real_waitid = (__typeof__(real_waitid))dynsym_next("waitid");
}

const struct agent_part children_part = {.find = find};

/* If not, a hook is a jump to the real function, and so is in no blocked thread's stack. */
static bool is_watching(void)
{
    if (UNLIKELY(!real_waitid))
        find();
    return agent_settings.judges_rss;
}

static void tell_run(void *child)
{
    struct rusage usage;
    struct run_page *page = getrusage(RUSAGE_CHILDREN, &usage) == 0 ? patience_map_page() : NULL;
    if (page)
        run_page_add_killed(page, *(pid_t *)child, (uint64_t)usage.ru_maxrss * 1024);
    run_page_unmap(page);
}

/* Shells reap their children in a handler. */
static void note_killed(pid_t child)
{
    int saved = errno;
    if (!confinement_is_fatal())
        side_stack_run_in_handler(tell_run, &child);
    errno = saved;
}

static pid_t note_status(pid_t child, const int *status)
{
    if (child > 0 && WIFSIGNALED(*status))
        note_killed(child);
    return child;
}

EXPORT pid_t wait(int *status)
{
    if (!is_watching())
        return real_wait(status);
    int *to = status ?: &(int){0};
    return note_status(real_wait(to), to);
}

EXPORT pid_t waitpid(pid_t pid, int *status, int options)
{
    if (!is_watching())
        return real_waitpid(pid, status, options);
    int *to = status ?: &(int){0};
    return note_status(real_waitpid(pid, to, options), to);
}

EXPORT pid_t wait3(int *status, int options, struct rusage *usage)
{
    if (!is_watching())
        return real_wait3(status, options, usage);
    int *to = status ?: &(int){0};
    return note_status(real_wait3(to, options, usage), to);
}

EXPORT pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage)
{
    if (!is_watching())
        return real_wait4(pid, status, options, usage);
    int *to = status ?: &(int){0};
    return note_status(real_wait4(pid, to, options, usage), to);
}

EXPORT int waitid(idtype_t type, id_t id, siginfo_t *info, int options)
{
    if (!is_watching() || !info || options & WNOWAIT)
        return real_waitid(type, id, info, options);
    int rc = real_waitid(type, id, info, options);
    if (rc == 0 && info->si_pid && (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED))
        note_killed(info->si_pid);
    return rc;
}
