#include "agent/core/modules/module_files.h"

#include "agent/core/modules/loader.h"
#include "agent/core/modules/mapped_file.h"
#include "common/build_id.h"
#include "common/clock.h"
#include "common/hash.h"
#include "common/io.h"
#include "common/macros.h"
#include "common/strings.h"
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

/*
 * The keys that do not follow from a module's head and the loader's name for it. Outlives a fork:
 * the child may find the file replaced, or be in a chroot or in another folder.
 */
static struct remembered {
    const struct link_map *link_map; /* NULL if the row is free */
    const uint8_t *start;
    uint64_t head_hash, key;
    char path[224]; /* empty if it does not fit */
} remembered[MAX_REMEMBERED];
static size_t rows_in_use;

/* Outlives a fork: a child in a chroot can open nothing, but its parent's files serve. */
static char own_program[PATH_MAX];

/* As in "ld.so PROGRAM". The kernel then takes the loader for the program, and loads no other. */
static bool is_run_by_loader(void)
{
    return !getauxval(AT_BASE);
}

const char *module_files_program(void)
{
    return is_run_by_loader() ? own_program : "/proc/thread-self/exe";
}

/* Such a name says nothing of the module, and may soon stand for another file. */
static bool names_a_descriptor(const char *name)
{
    return string_starts_with(name, "/dev/fd/") ||
           (string_starts_with(name, "/proc/") && strstr(name, "/fd/"));
}

/* Leaves `out` as it is on failure. */
static bool read_link(const char *link, char out[PATH_MAX])
{
    ssize_t length = readlink(link, out, PATH_MAX - 1);
    if (length <= 0)
        return false;
    out[length] = '\0';
    char *mark = strstr(out, " (deleted)");
    if (mark)
        *mark = '\0';
    return true;
}

/* Valid until the next call. */
static const char *path_of(int fd, const char *otherwise)
{
    static char path[PATH_MAX];
    char link[40];
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", fd);
    return read_link(link, path) ? path : otherwise;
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

static bool starts_with_head(int fd, struct module_head head)
{
    static uint8_t start[MODULE_MAX_HEAD];
    return pread(fd, start, head.size, 0) == (ssize_t)head.size &&
           memcmp(start, head.start, head.size) == 0;
}

static bool is_file_of(struct module_head head, int fd)
{
    if (!starts_with_head(fd, head))
        return false;
    const struct maps_entry *mapping =
        !head.size || has_build_id(head) ? NULL : mapped_file_at(head.start);
    return !mapping || mapped_file_is(mapping, fd, path_of(fd, ""));
}

/* Gives the kernel's path if it has one, even where the file cannot be opened. */
static int open_mapped(struct module_head head, const char **path)
{
    const struct maps_entry *mapping = mapped_file_at(head.start);
    if (!mapping)
        return -1;
    const char *name = head.link_map->l_name;
    int fd = mapped_file_open(mapping, names_a_descriptor(name) ? name : NULL);
    if (fd >= 0 && !starts_with_head(fd, head))
        io_close(&fd);
    *path = mapping->path;
    return fd;
}

static int open_by_name(struct module_head head, const char *name, bool is_sure)
{
    int fd = open(name, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd >= 0 && !is_sure && !is_file_of(head, fd))
        io_close(&fd);
    return fd;
}

static int open_program(struct module_head head, const char **path)
{
    int fd = open_by_name(head, module_files_program(), !is_run_by_loader());
    /* As in a chroot without /proc. */
    *path = getauxval(AT_EXECFN) ? (const char *)getauxval(AT_EXECFN) : module_files_program();
    if (is_run_by_loader() && fd < 0) {
        const char *mapped = "";
        fd = open_mapped(head, &mapped);
        if (!own_program[0])
            string_copy(own_program, sizeof own_program, mapped);
    } else if (!own_program[0] && fd >= 0) {
        read_link(module_files_program(), own_program);
    }
    if (own_program[0])
        *path = own_program;
    return fd;
}

static int open_library(struct module_head head, bool is_fresh, const char **path)
{
    const char *name = *path = head.link_map->l_name;
    if ((uintptr_t)head.start == getauxval(AT_SYSINFO_EHDR))
        return -1;
    bool is_descriptor = names_a_descriptor(name);
    bool is_lasting = name[0] == '/' && !is_descriptor;
    int fd = is_descriptor ? -1 : open_by_name(head, name, is_fresh && is_lasting);
    if (fd >= 0 && !is_lasting)
        *path = path_of(fd, name);
    /* Stacks leave out the agent's own frames. */
    if (fd < 0 && head.link_map->l_ld != _DYNAMIC)
        fd = open_mapped(head, is_lasting ? &(const char *){NULL} : path);
    return fd;
}

/* NULL if it has none. */
static const struct remembered *row_of(struct module_head head)
{
    for (const struct remembered *row = remembered; row < remembered + rows_in_use; row++) {
        if (row->link_map == head.link_map &&
            row->head_hash == hash_bytes(head.start, head.size, 0))
            return row;
    }
    return NULL;
}

int module_files_open(struct module_head head, bool is_fresh, const char **path)
{
    int fd =
        head.link_map->l_name[0] ? open_library(head, is_fresh, path) : open_program(head, path);
    const struct remembered *row = row_of(head);
    if (row && row->path[0])
        *path = row->path;
    return fd;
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

static void remember(struct module_head head, const char *path, uint64_t key)
{
    struct remembered *chosen = NULL;
    for (struct remembered *row = remembered; row < remembered + rows_in_use; row++) {
        if (row->link_map == head.link_map || (!chosen && !row->link_map))
            chosen = row;
    }
    if (!chosen && rows_in_use == MAX_REMEMBERED)
        return;
    struct remembered row = {head.link_map, head.start, hash_bytes(head.start, head.size, 0),
                             .key = key};
    if (strlen(path) < sizeof row.path)
        string_copy(row.path, sizeof row.path, path);
    *(chosen ? chosen : &remembered[rows_in_use++]) = row;
}

uint64_t module_files_key(struct module_head head, const char *path, int fd)
{
    uint64_t key = module_key(head.start, head.size, path, strlen(path));
    bool needs_file = head.size && !has_build_id(head);
    struct stat file;
    if (fd < 0 || (needs_file && fstatat(fd, "", &file, AT_EMPTY_PATH) < 0)) {
        const struct remembered *row = row_of(head);
        return row ? row->key : needs_file ? hash_text(path, key) | 1 : key;
    }
    if (needs_file) {
        await_next_tick(&file);
        key = module_key_of_file(key, &file);
    }
    if (needs_file || (path != head.link_map->l_name && path != own_program))
        remember(head, path, key);
    return key;
}

void module_files_forget_unloaded(void)
{
    for (struct remembered *row = remembered; row < remembered + rows_in_use; row++) {
        struct glibc_found_object found;
        if (row->link_map &&
            (!loader_module_at((void *)row->start, &found) || found.link_map != row->link_map))
            row->link_map = NULL;
    }
}
