/* The tracer's own side. */
#include "common/clock.h"
#include "common/io.h"
#include "common/procfs/status.h"
#include "common/procfs/tasks.h"
#include "common/ptrace/freezer.h"
#include "common/ptrace/watchdog.h"
#include "daemon/inspect/tracer/tracer.h"

#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { MIN_PATIENCE_MS = 50, MAX_PATIENCE_MS = 86400000, LOOKS_PER_PATIENCE = 16 };

static pid_t daemon_pid;

static uint64_t daemon_cpu_ns(void)
{
    clockid_t clock;
    struct timespec used = {0};
    if (clock_getcpuclockid(daemon_pid, &clock) == 0)
        clock_gettime(clock, &used);
    return (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
}

/* On a busy machine, or with a quota, it may want a processor and get none. */
static bool daemon_is_runnable(void)
{
    struct array tids = {0};
    bool is_runnable = false;
    tasks_list_ids(daemon_pid, &tids);
    ARRAY_EACH (&tids, const pid_t, tid) {
        struct status status;
        status_read(*tid, &status);
        is_runnable |= status_state(&status) == 'R';
    }
    array_deinit(&tids);
    return is_runnable;
}

static bool await(short events, uint64_t patience_ms)
{
    patience_ms = MAX(patience_ms, MIN_PATIENCE_MS);
    struct pollfd socket = {TRACER_SOCKET, events, 0};
    uint64_t cpu_ns = daemon_cpu_ns();
    /* It may have stopped just after the look before the one that last saw it run. */
    for (int silent_looks = 1; poll(&socket, 1, (int)(patience_ms / LOOKS_PER_PATIENCE)) <= 0;) {
        uint64_t before_ns = cpu_ns;
        cpu_ns = daemon_cpu_ns();
        silent_looks = cpu_ns == before_ns ? silent_looks + 1 : 1;
        if (silent_looks >= LOOKS_PER_PATIENCE - 1 && !daemon_is_runnable() &&
            daemon_cpu_ns() == cpu_ns)
            return false;
    }
    return true;
}

bool tracer_send(const void *data, size_t size, uint64_t patience_ms)
{
    for (size_t done = 0; done < size;) {
        struct iovec rest = {(char *)data + done, size - done};
        ssize_t sent = io_send(TRACER_SOCKET, &rest, 1, NULL, 0, MSG_DONTWAIT);
        if (sent < 0 && (sent != -EAGAIN || !await(POLLOUT, patience_ms)))
            return false;
        done += (size_t)MAX(sent, 0);
    }
    return true;
}

bool tracer_await_word(uint64_t patience_ms)
{
    return await(POLLIN, patience_ms) && io_receive_all(TRACER_SOCKET, &(char){0}, 1);
}

void tracer_serve(const char *job)
{
    prctl(PR_SET_NAME, TRACER_NAME);
    io_close_from(STDERR_FILENO + 1);
    daemon_pid = getppid();
    struct tracer_target target;
    if (!io_receive_all(TRACER_SOCKET, &target, sizeof target))
        _exit(1);
    target.pidfd = TRACER_PIDFD;
    target.max_stall_ms = MIN(target.max_stall_ms, MAX_PATIENCE_MS);
    freezer_leave_v1();
    if (!target.is_exiting)
        freezer_join_v2(target.pid);
    watchdog_start(target.max_stall_ms);
    REGISTRY_EACH (tracer_jobs, row) {
        if (strcmp(row->name, job) == 0)
            row->run(&target);
    }
    _exit(0);
}
