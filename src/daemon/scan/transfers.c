/*
 * The kernel names a thread's call only while it sleeps, and a long write wakes for each piece. So
 * a thread that is running counts as outside one only after it has run for a while.
 */
#include "daemon/scan/transfers.h"

#include "common/clock.h"
#include "common/procfs/tasks.h"
#include "common/ptrace/tracee_x86_64.h"

#include <stdlib.h>
#include <unistd.h>

#define PATIENCE_NS NS_PER_S
#define ENOUGH_RUN_NS NS_PER_MS

enum { NAP_US = 200 };

struct watched {
    bool is_clear, was_in_transfer;
    uint64_t run_ns; /* when it was first seen running since it last slept, plus one; or 0 */
};

static void look_at(struct task task, struct watched *thread)
{
    struct task_stop stop;
    struct task_schedule schedule;
    int blocked = task_read_stop(task, &stop);
    if (blocked > 0 && tracee_is_transfer(stop.call, stop.arguments)) {
        *thread = (struct watched){.was_in_transfer = true};
    } else if (blocked != 0 || !task_read_schedule(task, &schedule)) {
        thread->is_clear = true;
    } else if (!thread->run_ns) {
        thread->run_ns = schedule.run_ns + 1;
    } else {
        thread->is_clear |= schedule.run_ns >= thread->run_ns + ENOUGH_RUN_NS;
    }
}

int transfers_await(pid_t pid, const struct array *tids, struct error *error)
{
    struct watched *threads = calloc(tids->count + 1, sizeof *threads);
    if (!threads)
        return error_memory(error);
    pid_t writer = 0;
    for (uint64_t deadline_ns = clock_now_ns() + PATIENCE_NS;; usleep(NAP_US)) {
        bool all_are_clear = true;
        writer = 0;
        for (size_t i = 0; i < tids->count; i++) {
            struct task task = {pid, *ARRAY_AT(tids, pid_t, i)};
            look_at(task, &threads[i]);
            all_are_clear &= threads[i].is_clear;
            writer = threads[i].was_in_transfer && !threads[i].is_clear ? task.tid : writer;
        }
        if (all_are_clear || clock_now_ns() > deadline_ns)
            break;
    }
    free(threads);
    return writer ? error_set(error, -EBUSY,
                              "thread %d is in a long write, which a stop would cut short", writer)
                  : 0;
}
