#include "common/procfs/processes.h"

#include "common/procfs/stat.h"
#include "common/procfs/tasks.h"
#include "common/strings.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

bool process_read(pid_t pid, struct process *out)
{
    struct stat_line line;
    uint64_t ppid;
    uint64_t memory;
    *out = (struct process){.pid = pid};
    if (!stat_read(pid, &line))
        return false;
    stat_parse_name(&line, out->name, sizeof out->name);
    stat_parse_field(&line, STAT_PARENT, &ppid);
    stat_parse_field(&line, STAT_START_TIME, &out->start_time);
    stat_parse_field(&line, STAT_MEMORY_SIZE, &memory);
    out->ppid = (pid_t)ppid;
    return memory || tasks_find_living(pid).tid;
}

bool process_is_tapline(const struct process *process)
{
    static const char *const names[] = {"tapline", "taplined", "tapline-tracer", "tapline-symbols"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (strcmp(process->name, names[i]) == 0)
            return true;
    }
    return process->pid == getpid();
}

struct listing {
    struct array *processes;
    bool short_of_memory;
};

static void list_process(void *context, pid_t pid)
{
    struct listing *listing = context;
    struct process process;
    if (process_read(pid, &process))
        listing->short_of_memory |= !array_append(listing->processes, sizeof process, &process, 1);
}

static int by_pid(const void *a, const void *b)
{
    return COMPARE(((const struct process *)a)->pid, ((const struct process *)b)->pid);
}

int processes_list(struct array *processes)
{
    processes->count = 0;
    struct listing listing = {.processes = processes};
    int rc = tasks_each("/proc", list_process, &listing);
    array_sort(processes, sizeof(struct process), by_pid);
    return listing.short_of_memory ? -ENOMEM : rc;
}

const struct process *processes_find(const struct array *processes, pid_t pid)
{
    return processes->count ? bsearch(&(struct process){.pid = pid}, processes->items,
                                      processes->count, sizeof(struct process), by_pid)
                            : NULL;
}
