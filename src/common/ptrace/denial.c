#include "common/ptrace/denial.h"

#include "common/io.h"
#include "common/procfs/status.h"

#include <linux/capability.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static int yama_scope(void)
{
    char scope[8];
    return io_read_text("/proc/sys/kernel/yama/ptrace_scope", scope, sizeof scope) > 0
               ? scope[0] - '0'
               : 0;
}

static bool is_privileged(void)
{
    struct status own;
    status_read(getpid(), &own);
    return status_has_capability(&own, CAP_SYS_PTRACE);
}

/* Its files in /proc then belong to root. */
static bool is_undumpable(pid_t tid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/mem", tid);
    struct stat file;
    return stat(path, &file) == 0 && file.st_uid != geteuid();
}

enum denial denial_find(pid_t tid)
{
    int scope = yama_scope();
    if (status_read_number(tid, "TracerPid"))
        return DENIAL_TRACED;
    if (scope == 3)
        return DENIAL_YAMA_ALL;
    if (is_privileged())
        return DENIAL_CONFINED;
    if (status_read_number(tid, "Uid") != geteuid())
        return DENIAL_OTHER_USER;
    if (is_undumpable(tid))
        return DENIAL_UNDUMPABLE;
    if (scope)
        return scope == 1 ? DENIAL_YAMA_UNRELATED : DENIAL_YAMA_UNPRIVILEGED;
    /* Root without the capability cannot tell a process that is not dumpable by its files. */
    return geteuid() == 0 && !status_read_number(getpid(), "Seccomp") ? DENIAL_UNDUMPABLE
                                                                      : DENIAL_CONFINED;
}

bool denial_needs_consent(void)
{
    return yama_scope() == 1 && !is_privileged();
}
