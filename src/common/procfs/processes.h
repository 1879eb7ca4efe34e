/* The processes that /proc shows. */
#ifndef COMMON_PROCFS_PROCESSES_H
#define COMMON_PROCFS_PROCESSES_H

#include "common/array.h"

#include <sys/types.h>

enum { PROCESS_NAME_SIZE = 16 };

struct process {
    pid_t pid, ppid;
    uint64_t start_time; /* tells it from an earlier one with the same pid */
    char name[PROCESS_NAME_SIZE];
};

/* False if it has ended, or is a thread of the kernel. */
bool process_read(pid_t pid, struct process *out);
/* The client, the daemon or one of their helpers. */
bool process_is_tapline(const struct process *process);

/* Replaces the contents of `processes`, in the order of their pids. 0 or a negative errno. */
int processes_list(struct array *processes);
const struct process *processes_find(const struct array *processes, pid_t pid);

#endif
