#include "daemon/inspect/scan/headroom.h"

#include "common/io.h"
#include "common/macros.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct hierarchy {
    const char *mark, *root, *limit, *usage;
    const char *cache[2]; /* labels in memory.stat; shared memory is in neither */
} hierarchies[] = {
    {"0::",
     "/sys/fs/cgroup",
     "memory.max",
     "memory.current",
     {"\ninactive_file ", "\nactive_file "}},
    {":memory:",
     "/sys/fs/cgroup/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"\ntotal_inactive_file ", "\ntotal_active_file "}},
};

/* UINT64_MAX if there is none, as where the file says "max". */
static uint64_t number_after(const char *folder, const char *name, const char *key)
{
    char path[2 * PATH_MAX];
    char text[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    const char *at = io_read_text(path, text, sizeof text) > 0 ? strstr(text, key) : NULL;
    char *end;
    uint64_t number = at ? strtoull(at + strlen(key), &end, 10) : 0;
    return at && end > at + strlen(key) ? number : UINT64_MAX;
}

/* The kernel takes the page cache back before it runs out. */
static uint64_t room_in_group(const struct hierarchy *hierarchy, const char *folder)
{
    uint64_t limit = number_after(folder, hierarchy->limit, "");
    if (limit == UINT64_MAX)
        return limit;
    uint64_t usage = number_after(folder, hierarchy->usage, "");
    for (size_t i = 0; i < ARRAY_SIZE(hierarchy->cache); i++) {
        uint64_t cache = number_after(folder, "memory.stat", hierarchy->cache[i]);
        usage -= cache == UINT64_MAX ? 0 : MIN(cache, usage);
    }
    return limit > usage ? limit - usage : 0;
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
        uint64_t left = room_in_group(hierarchy, folder);
        room = MIN(room, left);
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
    for (size_t i = 0; i < ARRAY_SIZE(hierarchies); i++)
        room = room_in(&hierarchies[i], groups, room);
    return room;
}
