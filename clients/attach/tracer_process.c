#include "clients/attach/tracer_process.h"

#include "common/ptrace/denial.h"
#include "common/ptrace/freezer.h"
#include "common/ptrace/watchdog.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

struct outcome {
    int result;
    struct error error;
    char context[];
};

static pid_t parent; /* 0 except in the child */

bool tracer_process_is_orphan(void)
{
    return parent && getppid() != parent;
}

static int work_watched(tracer_work *work, void *context, struct error *error)
{
    watchdog_start(0);
    int result = work(context, error);
    watchdog_stop();
    return result;
}

int tracer_process_run(pid_t pid, tracer_work *work, void *context, size_t size,
                       struct error *error)
{
    /* Yama may allow the attach only because we are the process's ancestor, which no child is. */
    if (denial_needs_consent())
        return work_watched(work, context, error);
    struct outcome *outcome = mmap(NULL, sizeof *outcome + size, PROT_READ | PROT_WRITE,
                                   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (outcome == MAP_FAILED)
        return error_memory(error);
    outcome->result = error_set(&outcome->error, -EIO, "the process that traced it was killed");
    memcpy(outcome->context, context, size);
    pid_t own = getpid();
    pid_t child = fork();
    if (child == 0) {
        parent = own;
        setsid();
        prctl(PR_SET_NAME, "tapline-tracer");
        freezer_leave_v1();
        freezer_join_v2(pid);
        int result = work_watched(work, context, error);
        outcome->error = *error;
        outcome->result = result;
        memcpy(outcome->context, context, size);
        _exit(0);
    }
    if (child < 0)
        outcome->result = error_system(&outcome->error, "cannot start a process to trace it");
    else
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    int result = outcome->result;
    *error = outcome->error;
    memcpy(context, outcome->context, size);
    munmap(outcome, sizeof *outcome + size);
    return result;
}
