/* The threads of another process, as /proc shows them. */
#ifndef DAEMON_TASKS_H
#define DAEMON_TASKS_H

#include "common/array.h"

#include <stdint.h>
#include <sys/types.h>

struct task {
    pid_t pid, tid;
};

/* Where a thread is blocked. */
struct task_stop {
    int64_t call; /* the system call, or -1 */
    uint64_t arguments[6];
    uint64_t sp, pc;
};

struct task_schedule {
    uint64_t run_ns, queue_ns, turns;
};

/* An array of struct task, for the caller to free. */
struct array tasks_list(pid_t pid);
/* Reads one of the thread's files as a string. Returns its length, or a negative errno. */
ssize_t task_read(struct task task, const char *name, char *text, size_t size);
/* 1 if the thread is blocked, 0 if it is not, or a negative errno. */
int task_read_stop(struct task task, struct task_stop *out);
bool task_read_schedule(struct task task, struct task_schedule *out);

#endif
