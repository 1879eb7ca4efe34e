#include "daemon/tasks.h"

#include "common/io.h"
#include "common/macros.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

struct array tasks_list(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    struct array tasks = {0};
    DIR *folder = opendir(path);
    if (!folder)
        return tasks;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct task task = {pid, (pid_t)strtol(entry->d_name, NULL, 10)};
        if (task.tid)
            array_append(&tasks, sizeof task, &task, 1);
    }
    closedir(folder);
    return tasks;
}

ssize_t task_read(struct task task, const char *name, char *text, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", task.pid, task.tid, name);
    return io_read_text(path, text, size);
}

int task_read_stop(struct task task, struct task_stop *out)
{
    char text[256];
    ssize_t length = task_read(task, "syscall", text, sizeof text);
    if (length <= 0 || text[0] == 'r')
        return length < 0 ? (int)length : 0;
    char *rest;
    *out = (struct task_stop){.call = strtoll(text, &rest, 10)};
    for (size_t i = 0; out->call >= 0 && i < ARRAY_SIZE(out->arguments); i++)
        out->arguments[i] = strtoull(rest, &rest, 16);
    out->sp = strtoull(rest, &rest, 16);
    out->pc = strtoull(rest, &rest, 16);
    return out->pc != 0;
}

bool task_read_schedule(struct task task, struct task_schedule *out)
{
    char text[128];
    if (task_read(task, "schedstat", text, sizeof text) <= 0)
        return false;
    char *rest = text;
    out->run_ns = strtoull(rest, &rest, 10);
    out->queue_ns = strtoull(rest, &rest, 10);
    out->turns = strtoull(rest, &rest, 10);
    return true;
}
