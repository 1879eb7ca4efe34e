#include "clients/attach/seccomp.h"

#include "common/hash.h"
#include "common/map.h"
#include "common/seccomp.h"

#include <linux/capability.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REMEDY "; add --trust-seccomp if you know the filter"

static int judge_filters(struct tracee *tracee, struct error *error)
{
    static struct sock_filter steps[BPF_MAXINSNS];
    int rc = 0;
    bool may_restart = true;
    long count;
    for (long i = 0; (count = ptrace(PTRACE_SECCOMP_GET_FILTER, tracee->tid, i, steps)) > 0; i++) {
        may_restart &= !seccomp_might_kill(steps, (size_t)count, SYS_restart_syscall);
        const char *fatal = rc == 0 ? seccomp_fatal_call(steps, (size_t)count, false) : NULL;
        if (fatal)
            rc =
                error_set(error, -EPERM,
                          "its seccomp filter might kill it when the agent calls %s" REMEDY, fatal);
    }
    bool read_all = errno == ENOENT;
    /* The stop itself must not be fatal: the call is made again, rather than resumed. */
    if (!(may_restart && read_all) && tracee_is_blocked(tracee) &&
        (long)tracee->registers.rax == -RESTART_BLOCK) {
        tracee->registers.rax = (uint64_t)-RESTART_NO_HANDLER;
        ptrace(PTRACE_SETREGS, tracee->tid, NULL, &tracee->registers);
    }
    return rc < 0 || read_all
               ? rc
               : error_set(error, -EPERM,
                           "its seccomp filter cannot be read, and might kill it" REMEDY);
}

static bool shares_mounts(pid_t tid)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/ns/mnt", tid);
    struct stat own;
    struct stat theirs;
    return stat("/proc/self/ns/mnt", &own) == 0 && stat(path, &theirs) == 0 &&
           own.st_ino == theirs.st_ino;
}

static int check_thread(const struct host *host, pid_t tid, const struct status *status,
                        struct error *error)
{
    if (status_number(status, "Seccomp", 10) == SECCOMP_MODE_STRICT)
        return error_set(error, -EPERM,
                         "it is in seccomp's strict mode, where the agent would get it killed; "
                         "profile a build without that mode");
    struct status own;
    status_read(getpid(), &own);
    uint64_t own_filters = status_number(&own, "Seccomp_filters", 10);
    /* In one container, both have the container's filter and no other. */
    if (own_filters == status_number(status, "Seccomp_filters", 10) && shares_mounts(tid))
        return 0;
    if (own_filters || !status_has_capability(&own, CAP_SYS_ADMIN))
        return error_set(error, -EPERM,
                         "it has a seccomp filter that might kill it, and only root outside any "
                         "container can read that; run tapline so, or add --trust-seccomp if you "
                         "know the filter");
    struct tracee tracee;
    int rc = tracee_seize(&tracee, tid);
    if (rc == -EPERM)
        return host_explain_denial(host, tid, error);
    rc = rc < 0 ? rc : tracee_await(&tracee, clock_now_ns() + HOST_PATIENCE_NS);
    if (rc < 0)
        return rc == -ESRCH ? 1
                            : error_set(error, rc, "its thread %d does not stop; try again", tid);
    rc = judge_filters(&tracee, error);
    tracee_release(&tracee);
    return rc;
}

int seccomp_check(const struct host *host, struct error *error)
{
    /* Hooks run on every thread. Those of one name with as many filters are taken to be alike. */
    struct map checked = {0};
    int rc = 0;
    for (size_t i = 0; rc >= 0 && i < host->tids.count; i++) {
        pid_t tid = *ARRAY_AT(&host->tids, pid_t, i);
        struct status status;
        status_read(tid, &status);
        uint64_t kind = hash_bytes(status.text, strcspn(status.text, "\n"),
                                   status_number(&status, "Seccomp_filters", 10));
        if (!status_number(&status, "Seccomp", 10) || status_state(&status) == 'Z' ||
            map_get(&checked, kind))
            continue;
        if ((rc = check_thread(host, tid, &status, error)) == 0)
            map_put(&checked, kind, 1);
    }
    map_deinit(&checked);
    return rc < 0 ? rc : 0;
}
