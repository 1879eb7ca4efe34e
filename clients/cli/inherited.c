#include "clients/cli/inherited.h"

#include "common/io.h"
#include "common/pidfd.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOOK_PERIOD_MS = 100 };

/* A standard descriptor stays taken, or a later file would get its number. */
static void release(int fd)
{
    int null = fd <= STDERR_FILENO ? open("/dev/null", O_RDWR | O_CLOEXEC) : -1;
    if (null < 0) {
        close(fd);
        return;
    }
    dup2(null, fd);
    close(null);
}

static bool is_file_of(int fd, const struct stat *file)
{
    struct stat own;
    return fstat(fd, &own) == 0 && own.st_dev == file->st_dev && own.st_ino == file->st_ino;
}

static bool is_needed(int fd, const struct launch_options *options)
{
    const char *summary = options->summary ? options->summary : "";
    struct stat file;
    /* Ours are those that close on exec. */
    return fd == STDERR_FILENO || fcntl(fd, F_GETFD) != 0 || (options->top && fd < STDERR_FILENO) ||
           (strcmp(summary, "-") == 0 ? fd == STDOUT_FILENO
                                      : stat(summary, &file) == 0 && is_file_of(fd, &file));
}

void inherited_release(const struct launch_options *options)
{
    DIR *folder = opendir("/proc/self/fd");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && !is_needed(fd, options))
            release(fd);
    }
    if (folder)
        closedir(folder);
}

void inherited_follow_errors(pid_t program)
{
    struct stat file;
    if (fstat(STDERR_FILENO, &file) < 0 || !(S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode)))
        return;
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/fd/2", program);
    int pidfd = pidfd_for(program, 0);
    /* Seen twice, since many programs close it on their way out. */
    for (int closed = 0; pidfd >= 0 && !io_readable(pidfd, LOOK_PERIOD_MS);) {
        if (closed == 2) {
            release(STDERR_FILENO);
            break;
        }
        bool is_closed =
            stat(path, &file) == 0 ? !is_file_of(STDERR_FILENO, &file) : errno == ENOENT;
        closed = is_closed ? closed + 1 : 0;
    }
    io_close(&pidfd);
}
