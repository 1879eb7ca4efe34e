#include "common/program.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

bool program_find(const char *name, char path[PATH_MAX])
{
    if (strchr(name, '/'))
        return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX;

    const char *folders = getenv("PATH");
    for (const char *folder = folders ? folders : "/bin:/usr/bin";;) {
        int length = (int)strcspn(folder, ":");
        snprintf(path, PATH_MAX, "%.*s%s%s", length, folder, length ? "/" : "", name);
        struct stat file;
        if (fstatat(AT_FDCWD, path, &file, 0) == 0 && S_ISREG(file.st_mode) &&
            access(path, X_OK) == 0)
            return true;
        if (!folder[length])
            return false;
        folder += length + 1;
    }
}

/* Leaves `loader` alone unless the program names one. */
static const char *elf_obstacle(int fd, char loader[PROGRAM_MAX_INTERPRETER])
{
    Elf64_Ehdr elf;
    if (pread(fd, &elf, sizeof elf, 0) != sizeof elf || memcmp(elf.e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    if (elf.e_ident[EI_CLASS] != ELFCLASS64 || elf.e_machine != EM_X86_64)
        return "is not an x86-64 program; build it for x86-64";

    for (size_t i = 0; i < elf.e_phnum; i++) {
        Elf64_Phdr segment;
        off_t offset = (off_t)(elf.e_phoff + i * sizeof segment);
        if (pread(fd, &segment, sizeof segment, offset) != sizeof segment)
            return NULL;
        if (segment.p_type != PT_INTERP)
            continue;
        ssize_t size = pread(fd, loader, PROGRAM_MAX_INTERPRETER - 1, (off_t)segment.p_offset);
        loader[size > 0 ? size : 0] = '\0';
        return strstr(loader, "ld-musl") ? "uses musl; build it against glibc" : NULL;
    }
    return "is statically linked; link it dynamically";
}

const char *program_privilege_obstacle(const char *path)
{
    struct stat file;
    if (fstatat(AT_FDCWD, path, &file, 0) < 0 || !S_ISREG(file.st_mode))
        return NULL;
    if (((file.st_mode & S_ISUID) && file.st_uid != getuid()) ||
        ((file.st_mode & S_ISGID) && (file.st_mode & S_IXGRP) && file.st_gid != getgid()))
        return "is setuid or setgid; run a copy without that bit";
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "has file capabilities; run a copy without them";
    return NULL;
}

bool program_is_loader(const char *path)
{
    return strstr(path, "/ld-linux");
}

const char *program_obstacle(const char *path)
{
    const char *obstacle = program_privilege_obstacle(path);
    /* The loader has no interpreter of its own, yet it preloads into what it is asked to run. */
    return obstacle || program_is_loader(path) ? obstacle : program_linkage_obstacle(path);
}

const char *program_linkage_obstacle(const char *path)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    char loader[PROGRAM_MAX_INTERPRETER];
    const char *obstacle = elf_obstacle(fd, loader);
    close(fd);
    return obstacle;
}

enum program_kind program_read_interpreter(const char *path, char out[PROGRAM_MAX_INTERPRETER])
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return PROGRAM_UNKNOWN;
    ssize_t size = pread(fd, out, PROGRAM_MAX_INTERPRETER - 1, 0);
    out[size > 0 ? size : 0] = '\0';
    bool is_script = strncmp(out, "#!", 2) == 0;
    const char *name = is_script ? out + 2 + strspn(out + 2, " \t") : "";
    size_t length = strcspn(name, " \t\n");
    memmove(out, name, length);
    out[length] = '\0';
    if (!is_script)
        elf_obstacle(fd, out);
    close(fd);
    return !out[0] ? PROGRAM_UNKNOWN : is_script ? PROGRAM_SCRIPT : PROGRAM_ELF;
}

bool program_beside(const char *file, const char *relative, char path[PATH_MAX])
{
    char real[PATH_MAX];
    char joined[PATH_MAX];
    if (!realpath(file, real))
        return false;
    *strrchr(real, '/') = '\0';
    return snprintf(joined, sizeof joined, "%s/%s", real, relative) < PATH_MAX &&
           realpath(joined, path);
}
