#include "agent/core/modules/mapped_file.h"

#include "common/procfs/tasks.h"
#include "common/strings.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

static struct maps_buffer buffer;
static struct maps_entry found;
static char found_path[PATH_MAX];

static void take_if_around(void *address, const struct maps_entry *entry)
{
    if ((uintptr_t)address - entry->start >= entry->end - entry->start)
        return;
    found = *entry;
    string_copy(found_path, sizeof found_path, entry->path);
    found.path = found_path;
}

const struct maps_entry *mapped_file_at(const void *address)
{
    found.inode = 0;
    maps_read("/proc/thread-self/maps", &buffer, take_if_around, (void *)address);
    return found.inode ? &found : NULL;
}

/* overlayfs may put the number of a layer in the upper half. */
static bool has_inode(const struct maps_entry *mapping, int folder, const char *path)
{
    struct stat file;
    return fstatat(folder, path, &file, AT_EMPTY_PATH) == 0 && S_ISREG(file.st_mode) &&
           (uint32_t)file.st_ino == (uint32_t)mapping->inode;
}

/* Under overlayfs, the inodes may differ for one file. */
bool mapped_file_is(const struct maps_entry *mapping, int fd, const char *path)
{
    return has_inode(mapping, fd, "") || (!mapping->deleted && strcmp(mapping->path, path) == 0);
}

struct search {
    const struct maps_entry *mapping;
    int fd;
};

/* No other file is opened, since closing it again would release the program's locks on it. */
static void try_link(struct search *search, const char *link)
{
    if (search->fd < 0 && has_inode(search->mapping, AT_FDCWD, link))
        search->fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static void try_descriptor(void *search, int number)
{
    char link[40];
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", number);
    try_link(search, link);
}

int mapped_file_open(const struct maps_entry *mapping, const char *link)
{
    struct search search = {mapping, -1};
    if (link)
        try_link(&search, link);
    if (search.fd < 0 && !mapping->deleted)
        search.fd = open(mapping->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char own_link[64];
    snprintf(own_link, sizeof own_link, "/proc/self/map_files/%" PRIx64 "-%" PRIx64, mapping->start,
             mapping->end);
    if (search.fd < 0)
        search.fd = open(own_link, O_RDONLY | O_CLOEXEC);
    /*
     * A program may have very many descriptors, so they are searched only where one is likely.
     * Their folder has the same form as that of tasks.
     */
    if (search.fd < 0 && (link || string_starts_with(mapping->path, "/memfd:")))
        tasks_each("/proc/thread-self/fd", try_descriptor, &search);
    return search.fd;
}
