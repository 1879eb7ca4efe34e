#include "clients/attach/restarts.h"

#define RETURN_PATIENCE_NS (NS_PER_S / 2)

/* A released thread needs a turn on a processor before it is back in its wait. */
static void await_return(const struct restart *restart)
{
    while (clock_now_ns() < restart->due_ns) {
        uint64_t number = sleep_read_number(restart->tid);
        if (!number || number >= restart->sleep.number)
            return;
        nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS / 10}, NULL);
    }
}

const struct restart *restarts_observe(const struct host *host, pid_t tid, struct tracee *out)
{
    ARRAY_EACH (&host->restarts, const struct restart, restart) {
        if (restart->tid == tid)
            await_return(restart);
    }
    *out = (struct tracee){.tid = tid, .continuation = host->continuation};
    tracee_observe(out);
    ARRAY_EACH (&host->restarts, const struct restart, restart) {
        if (restart->tid == tid && out->sleep.start_ns &&
            restart->sleep.number == out->sleep.number) {
            out->sleep = restart->sleep;
            return restart;
        }
    }
    return NULL;
}

struct restart restart_of(const struct tracee *tracee)
{
    if (!tracee->is_unfinished || !tracee_is_blocked(tracee))
        return (struct restart){0};
    return (struct restart){tracee->tid,
                            .sleep = {tracee->sleep.start_ns, sleep_read_number(tracee->tid) + 1},
                            .due_ns = clock_now_ns() + RETURN_PATIENCE_NS};
}

void restarts_add(struct host *host, struct restart restart)
{
    if (restart.tid)
        array_append(&host->restarts, sizeof restart, &restart, 1);
}

void restarts_undo(const struct host *host)
{
    ARRAY_EACH (&host->restarts, const struct restart, restart) {
        struct tracee tracee;
        if (host->continuation && restarts_observe(host, restart->tid, &tracee) == restart &&
            tracee_seize(&tracee) == 0 &&
            tracee_await(&tracee, clock_now_ns() + HOST_PATIENCE_NS) == 0)
            tracee_release(&tracee);
    }
}
