#include "agent/core/modules/module_files.h"

#include "agent/core/modules/loader.h"
#include "common/build_id.h"
#include "common/clock.h"
#include "common/hash.h"
#include "common/macros.h"
#include "common/procfs/maps.h"
#include "protocol/frame.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_REMEMBERED = 256, LONGEST_TICK_NS = 10 * 1000 * 1000 };

/* Outlives a fork: the child may find the file replaced, or be in a chroot. */
static struct remembered {
    const struct link_map *link_map; /* NULL if the row is free */
    const uint8_t *start;
    uint64_t head_key, key;
} remembered[MAX_REMEMBERED];

/* Outlives a fork: a child in a chroot can open nothing, but its parent's files serve. */
static char own_program[PATH_MAX];
static struct maps_buffer maps_buffer;

/* As in "ld.so PROGRAM". The kernel then takes the loader for the program, and loads no other. */
static bool is_run_by_loader(void)
{
    return !getauxval(AT_BASE);
}

static void note_program(void *address, const struct maps_entry *entry)
{
    if ((uintptr_t)address - entry->start < entry->end - entry->start)
        snprintf(own_program, sizeof own_program, "%s", entry->path);
}

const char *module_files_program(void)
{
    return is_run_by_loader() ? own_program : "/proc/thread-self/exe";
}

int module_files_open(const struct link_map *link_map, const char **path)
{
    static char other[PATH_MAX];
    char *resolved = link_map->l_name[0] ? other : own_program;
    if (resolved == own_program && !own_program[0] && is_run_by_loader())
        maps_read("/proc/thread-self/maps", &maps_buffer, note_program, link_map->l_ld);
    *path = link_map->l_name[0] ? link_map->l_name : module_files_program();
    int fd = strchr(*path, '/') ? open(*path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (resolved == own_program && own_program[0]) {
        *path = own_program;
        return fd;
    }
    /* As in a chroot without /proc. */
    if (fd < 0 && resolved == own_program && getauxval(AT_EXECFN))
        *path = (const char *)getauxval(AT_EXECFN);
    if (fd < 0 || link_map->l_name[0] == '/')
        return fd;

    /* The program's path is a link already, and each further name in /proc takes microseconds. */
    char link[40];
    bool is_link = resolved == own_program && !is_run_by_loader();
    if (!is_link)
        snprintf(link, sizeof link, "/proc/thread-self/fd/%d", fd);
    ssize_t length = readlink(is_link ? *path : link, resolved, PATH_MAX - 1);
    if (length > 0) {
        resolved[length] = '\0';
        char *mark = strstr(resolved, " (deleted)");
        *(mark ? mark : &resolved[length]) = '\0';
        *path = resolved;
    }
    return fd;
}

static bool has_build_id(struct module_head head)
{
    const Elf64_Ehdr *elf = (const Elf64_Ehdr *)head.start;
    if (elf->e_phoff + elf->e_phnum * sizeof(Elf64_Phdr) > head.size)
        return false;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(head.start + elf->e_phoff);
    for (const Elf64_Phdr *part = segments; part < segments + elf->e_phnum; part++) {
        size_t end = part->p_type == PT_NOTE ? MIN(part->p_offset + part->p_filesz, head.size) : 0;
        if (part->p_offset < end &&
            build_id_from_notes(head.start + part->p_offset, end - part->p_offset, part->p_align,
                                &(struct build_id){0}))
            return true;
    }
    return false;
}

struct comparison {
    uintptr_t address;
    uint64_t inode;
    const char *path;
    bool differs;
};

/* Under overlayfs, the inodes may differ for one file. */
static void compare(void *context, const struct maps_entry *entry)
{
    struct comparison *wanted = context;
    if (wanted->address - entry->start < entry->end - entry->start)
        wanted->differs = entry->inode && (uint32_t)entry->inode != (uint32_t)wanted->inode &&
                          (entry->deleted || strcmp(entry->path, wanted->path) != 0);
}

static bool is_mapped(struct module_head head, const char *path, const struct stat *file)
{
    struct comparison wanted = {(uintptr_t)head.start, file->st_ino, path, false};
    maps_read("/proc/thread-self/maps", &maps_buffer, compare, &wanted);
    return !wanted.differs;
}

/* A file's times move in ticks of the kernel's, so a write in the same tick would not show. */
static void await_next_tick(const struct stat *file)
{
    for (struct timespec now; clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0; sched_yield()) {
        uint64_t ahead_ns = (uint64_t)(file->st_ctim.tv_sec - now.tv_sec) * NS_PER_S +
                            (uint64_t)(file->st_ctim.tv_nsec - now.tv_nsec);
        if (ahead_ns > LONGEST_TICK_NS)
            return;
    }
}

/* The module's row, or else a free one, or NULL. */
static struct remembered *row_for(const struct link_map *link_map)
{
    struct remembered *unused = NULL;
    for (struct remembered *row = remembered; row < remembered + MAX_REMEMBERED; row++) {
        if (row->link_map == link_map)
            return row;
        unused = unused || row->link_map ? unused : row;
    }
    return unused;
}

uint64_t module_files_key(struct module_head head, const char *path, int fd, bool is_fresh)
{
    uint64_t head_key = module_key(head.start, head.size, path, strlen(path));
    if (!head.size || has_build_id(head))
        return head_key;
    struct remembered *row = row_for(head.link_map);
    struct stat file;
    if (fd < 0 || fstatat(fd, "", &file, AT_EMPTY_PATH) < 0 ||
        (!is_fresh && !is_mapped(head, path, &file)))
        return row && row->link_map && row->head_key == head_key ? row->key
                                                                 : hash_text(path, head_key) | 1;
    await_next_tick(&file);
    uint64_t key = module_key_of_file(head_key, &file);
    if (row)
        *row = (struct remembered){head.link_map, head.start, head_key, key};
    return key;
}

void module_files_forget_unloaded(void)
{
    for (struct remembered *row = remembered; row < remembered + MAX_REMEMBERED; row++) {
        struct glibc_found_object found;
        if (row->link_map &&
            (!loader_module_at((void *)row->start, &found) || found.link_map != row->link_map))
            row->link_map = NULL;
    }
}
