#include "daemon/scan/headroom.h"

#include "common/io.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct hierarchy {
    const char *mark, *root, *limit, *usage;
} hierarchies[] = {
    {"0::", "/sys/fs/cgroup", "memory.max", "memory.current"},
    {":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes"},
};

/* UINT64_MAX if there is none, as where the file says "max". */
static uint64_t number_after(const char *folder, const char *name, const char *key)
{
    char path[2 * PATH_MAX];
    char text[512];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    const char *at = io_read_text(path, text, sizeof text) > 0 ? strstr(text, key) : NULL;
    char *end;
    uint64_t number = at ? strtoull(at + strlen(key), &end, 10) : 0;
    return at && end > at + strlen(key) ? number : UINT64_MAX;
}

static uint64_t room_in(const struct hierarchy *hierarchy, const char *groups, uint64_t room)
{
    const char *group = strstr(groups, hierarchy->mark);
    if (!group)
        return room;
    group += strlen(hierarchy->mark);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%.*s", hierarchy->root, (int)strcspn(group, "\n"), group);
    for (; strlen(folder) >= strlen(hierarchy->root); *strrchr(folder, '/') = '\0') {
        uint64_t limit = number_after(folder, hierarchy->limit, "");
        uint64_t usage = number_after(folder, hierarchy->usage, "");
        uint64_t left = limit > usage ? limit - usage : 0;
        room = limit != UINT64_MAX && left < room ? left : room;
    }
    return room;
}

uint64_t headroom_bytes(pid_t pid)
{
    char path[32];
    char groups[PATH_MAX] = "";
    snprintf(path, sizeof path, "/proc/%d/cgroup", pid);
    io_read_text(path, groups, sizeof groups);
    uint64_t room = number_after("/proc", "meminfo", "MemAvailable:") * 1024;
    for (size_t i = 0; i < sizeof hierarchies / sizeof *hierarchies; i++)
        room = room_in(&hierarchies[i], groups, room);
    return room;
}
