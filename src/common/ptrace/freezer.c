#include "common/ptrace/freezer.h"

#include "common/io.h"
#include "common/procfs/tasks.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Empty if there is none, or if it lies outside our cgroup namespace. */
static void read_group(pid_t pid, const char *mark, char group[PATH_MAX])
{
    char groups[PATH_MAX] = "\n";
    task_read((struct task){pid, pid}, "cgroup", groups + 1, sizeof groups - 1);
    const char *found = strstr(groups, mark);
    found = found && !strstr(found, "/..") ? found + strlen(mark) : "";
    snprintf(group, PATH_MAX, "%.*s", (int)strcspn(found, "\n"), found);
}

static void move_to(const char *root, const char *group)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s%s/cgroup.procs", root, group);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    io_write_all(fd, "0", 1);
    io_close(&fd);
}

void freezer_leave_v1(void)
{
    char own[PATH_MAX];
    read_group(getpid(), ":freezer:", own);
    if (strlen(own) > 1)
        move_to("/sys/fs/cgroup/freezer", "");
}

void freezer_join_v2(pid_t pid)
{
    char own[PATH_MAX];
    char theirs[PATH_MAX];
    read_group(getpid(), "\n0::", own);
    read_group(pid, "\n0::", theirs);
    if (!*theirs || strcmp(own, theirs) == 0)
        return;
    const char *root =
        access("/sys/fs/cgroup/unified", F_OK) == 0 ? "/sys/fs/cgroup/unified" : "/sys/fs/cgroup";
    char path[2 * PATH_MAX];
    char events[128] = "";
    snprintf(path, sizeof path, "%s%s/cgroup.events", root, theirs);
    io_read_text(path, events, sizeof events);
    if (!strstr(events, "frozen 1"))
        move_to(root, theirs);
}
