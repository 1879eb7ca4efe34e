#include "common/ptrace/filters.h"

#include "common/procfs/status.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <unistd.h>

static bool shares_mounts(pid_t tid)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/ns/mnt", tid);
    struct stat own;
    struct stat theirs;
    return stat("/proc/self/ns/mnt", &own) == 0 && stat(path, &theirs) == 0 &&
           own.st_ino == theirs.st_ino;
}

bool filters_are_like_ours(pid_t tid)
{
    struct status status;
    status_read(tid, &status);
    uint64_t mode = status_number(&status, "Seccomp", 10);
    return mode == SECCOMP_MODE_DISABLED || (mode == SECCOMP_MODE_FILTER && shares_mounts(tid) &&
                                             status_number(&status, "Seccomp_filters", 10) ==
                                                 status_read_number(getpid(), "Seccomp_filters"));
}

bool filters_can_be_read(void)
{
    struct status own;
    status_read(getpid(), &own);
    return !status_number(&own, "Seccomp", 10) && status_has_capability(&own, CAP_SYS_ADMIN);
}

bool filters_each(pid_t tid, filters_visitor *visit, void *context)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct sock_filter steps[BPF_MAXINSNS];
    pthread_mutex_lock(&lock);
    long count;
    for (long i = 0; (count = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, i, steps)) > 0; i++)
        visit(context, steps, (size_t)count);
    bool read_all = errno == ENOENT;
    pthread_mutex_unlock(&lock);
    return read_all;
}
