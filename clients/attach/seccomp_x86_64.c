#include "clients/attach/seccomp.h"

#include "common/hash.h"
#include "common/macros.h"
#include "common/map.h"

#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REMEDY "; start it with 'tapline run', or add --trust-seccomp if you know the filter"
#define CALL(name)                                                                                 \
    {                                                                                              \
        SYS_##name, #name                                                                          \
    }

/* All that loading the agent, and the agent itself, may call. */
static const struct call {
    uint32_t number;
    const char *name;
} calls[] = {
    CALL(restart_syscall),
    CALL(rt_sigreturn),
    CALL(rt_sigprocmask),
    CALL(rt_sigaction),
    CALL(mmap),
    CALL(munmap),
    CALL(mremap),
    CALL(mprotect),
    CALL(madvise),
    CALL(brk),
    CALL(openat),
    CALL(close),
    CALL(read),
    CALL(pread64),
    CALL(newfstatat),
    CALL(fstat),
    CALL(readlink),
    CALL(unlink),
    CALL(fcntl),
    CALL(ftruncate),
    CALL(memfd_create),
    CALL(socketpair),
    CALL(sendmsg),
    CALL(recvmsg),
    CALL(getsockopt),
    CALL(setsockopt),
    CALL(poll),
    CALL(ppoll),
    CALL(sendto),
    CALL(futex),
    CALL(getpid),
    CALL(getppid),
    CALL(gettid),
    CALL(tgkill),
    CALL(pidfd_open),
    CALL(prctl),
    CALL(prlimit64),
    CALL(getrandom),
    CALL(clock_gettime),
    CALL(sched_getaffinity),
    CALL(process_vm_readv),
    CALL(timer_create),
    CALL(timer_settime),
    CALL(timer_delete),
    CALL(getdents64),
    CALL(getcwd),
    CALL(sched_yield),
};

/* The accumulator as an instruction is reached, over all the arguments that a call may have. */
struct value {
    enum { UNREACHED, KNOWN, UNKNOWN } kind;
    uint32_t number;
};

static void reach(struct value *at, struct value value)
{
    bool differs = at->kind != UNREACHED && (at->kind != value.kind || at->number != value.number);
    *at = differs ? (struct value){.kind = UNKNOWN} : value;
}

static struct value result_of(const struct sock_filter *step, struct value before, uint32_t call)
{
    bool is_load = step->code == (BPF_LD | BPF_W | BPF_ABS);
    if (is_load && step->k == offsetof(struct seccomp_data, nr))
        return (struct value){KNOWN, call};
    if (is_load && step->k == offsetof(struct seccomp_data, arch))
        return (struct value){KNOWN, AUDIT_ARCH_X86_64};
    if (step->code == (BPF_ALU | BPF_AND | BPF_K) && before.kind == KNOWN)
        return (struct value){KNOWN, before.number & step->k};
    return (struct value){.kind = UNKNOWN};
}

static bool holds(const struct sock_filter *jump, uint32_t number)
{
    return BPF_OP(jump->code) == BPF_JEQ   ? number == jump->k
           : BPF_OP(jump->code) == BPF_JGT ? number > jump->k
           : BPF_OP(jump->code) == BPF_JGE ? number >= jump->k
                                           : (number & jump->k) != 0;
}

static bool spares(const struct sock_filter *verdict)
{
    uint32_t action = verdict->k & SECCOMP_RET_ACTION_FULL;
    return BPF_RVAL(verdict->code) == BPF_K &&
           (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
            action == SECCOMP_RET_ERRNO || action == SECCOMP_RET_TRACE);
}

/* The kernel has checked that jumps go forward and stay inside, so one pass sees every path. */
static bool might_kill(const struct sock_filter *steps, size_t count, uint32_t call)
{
    static struct value values[BPF_MAXINSNS + 1];
    memset(values, 0, (count + 1) * sizeof *values);
    values[0].kind = UNKNOWN;
    for (size_t i = 0; i < count; i++) {
        const struct sock_filter *step = &steps[i];
        struct value value = values[i];
        struct value *next = &values[i + 1];
        if (value.kind == UNREACHED)
            continue;
        if (BPF_CLASS(step->code) == BPF_RET) {
            if (!spares(step))
                return true;
        } else if (BPF_CLASS(step->code) != BPF_JMP) {
            reach(next, result_of(step, value, call));
        } else if (BPF_OP(step->code) == BPF_JA) {
            reach(next + step->k, value);
        } else {
            bool is_open = value.kind == UNKNOWN || BPF_SRC(step->code) != BPF_K;
            if (is_open || holds(step, value.number))
                reach(next + step->jt, value);
            if (is_open || !holds(step, value.number))
                reach(next + step->jf, value);
        }
    }
    return false;
}

static int judge_filters(struct tracee *tracee, struct error *error)
{
    static struct sock_filter steps[BPF_MAXINSNS];
    int rc = 0;
    bool may_restart = true;
    long count;
    for (long i = 0; (count = ptrace(PTRACE_SECCOMP_GET_FILTER, tracee->tid, i, steps)) > 0; i++) {
        may_restart &= !might_kill(steps, (size_t)count, SYS_restart_syscall);
        for (const struct call *call = calls; rc == 0 && call < calls + ARRAY_SIZE(calls); call++) {
            if (might_kill(steps, (size_t)count, call->number))
                rc = error_set(error, -EPERM,
                               "its seccomp filter might kill it when the agent calls %s" REMEDY,
                               call->name);
        }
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
