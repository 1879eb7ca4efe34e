#include "clients/attach/seccomp.h"

#include "clients/attach/restarts.h"
#include "clients/attach/tracer_process.h"
#include "common/hash.h"
#include "common/map.h"
#include "common/ptrace/filters.h"
#include "common/ptrace/unfinished_x86_64.h"
#include "common/sample_signal.h"
#include "common/seccomp.h"

#include <linux/seccomp.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#define REMEDY "; add --trust-seccomp if you know the filter"

struct verdict {
    const char *fatal_call, *fatal_to_children;
    bool may_not_restart;
};

static void judge_filter(void *context, const struct sock_filter *steps, size_t count)
{
    struct verdict *verdict = context;
    verdict->may_not_restart |= seccomp_might_kill(steps, count, SYS_restart_syscall);
    if (!verdict->fatal_call)
        verdict->fatal_call = seccomp_fatal_call(steps, count, false);
    if (!verdict->fatal_to_children)
        verdict->fatal_to_children = seccomp_fatal_call(steps, count, true);
}

static int judge_filters(struct tracee *tracee, struct error *error, const char **fatal_to_children)
{
    struct verdict verdict = {0};
    bool read_all = filters_each(tracee->tid, judge_filter, &verdict);
    *fatal_to_children = verdict.fatal_to_children;
    /* The stop itself must not be fatal: the call is made again, rather than resumed. */
    if ((verdict.may_not_restart || !read_all) && tracee_is_blocked(tracee) &&
        (long)tracee->registers.rax == -RESTART_BLOCK) {
        tracee->resumption.rax = (uint64_t)-RESTART_NO_HANDLER;
        tracee->resumption.r11 = sampling_make_note(tracee->call, 0);
        ptrace(PTRACE_SETREGS, tracee->tid, NULL, &tracee->resumption);
    }
    if (verdict.fatal_call)
        return error_set(error, -EPERM,
                         "its seccomp filter might kill it when the agent calls %s" REMEDY,
                         verdict.fatal_call);
    return read_all ? 0
                    : error_set(error, -EPERM,
                                "its seccomp filter cannot be read, and might kill it" REMEDY);
}

struct inspection {
    const struct host *host;
    pid_t tid;
    struct restart restart;
    const char *fatal_to_children;
};

static int inspect(void *context, struct error *error)
{
    struct inspection *inspection = context;
    const struct host *host = inspection->host;
    pid_t tid = inspection->tid;
    struct tracee tracee;
    restarts_observe(host, tid, &tracee);
    /* The filter has yet to be read, and might not allow the calls that the agent would make. */
    tracee.continuation = 0;
    int rc = tracee_seize(&tracee);
    if (rc == -EPERM)
        return host_explain_denial(host, tid, error);
    rc = rc < 0 ? rc : tracee_await(&tracee, clock_now_ns() + HOST_PATIENCE_NS);
    if (rc < 0)
        return rc == -ESRCH ? 1
                            : error_set(error, rc, "its thread %d does not stop; try again", tid);
    rc = judge_filters(&tracee, error, &inspection->fatal_to_children);
    if (rc == 0)
        tracee_set_continuation(&tracee, unfinished_find_code(tid, &host->mappings));
    inspection->restart = restart_of(&tracee);
    tracee_release(&tracee);
    return rc;
}

static int check_thread(struct host *host, pid_t tid, const struct status *status,
                        struct error *error)
{
    if (status_number(status, "Seccomp", 10) == SECCOMP_MODE_STRICT)
        return error_set(error, -EPERM,
                         "it is in seccomp's strict mode, where the agent would get it killed; "
                         "profile a build without that mode");
    if (filters_are_like_ours(tid))
        return 0;
    if (!filters_can_be_read())
        return error_set(error, -EPERM,
                         "it has a seccomp filter that might kill it, and only root outside any "
                         "container can read that; run tapline so, or add --trust-seccomp if you "
                         "know the filter");
    struct inspection inspection = {host, .tid = tid};
    int rc = tracer_process_run(host->pid, inspect, &inspection, sizeof inspection, error);
    restarts_add(host, inspection.restart);
    if (inspection.fatal_to_children)
        host->call_fatal_to_children = inspection.fatal_to_children;
    return rc;
}

int seccomp_check(struct host *host, struct error *error)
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
