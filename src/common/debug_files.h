/* The files in which the symbols of one module were found. */
#ifndef COMMON_DEBUG_FILES_H
#define COMMON_DEBUG_FILES_H

#include "common/io.h"

#include <limits.h>

struct debug_files {
    int fd;        /* -1 if none was found */
    int shared_fd; /* more of its DWARF: a .dwp package, or the file that dwz has made; or -1 */
    char path[PATH_MAX]; /* of `fd` */
};

#define DEBUG_FILES_NONE ((struct debug_files){.fd = -1, .shared_fd = -1})

static inline void debug_files_close(struct debug_files *files)
{
    io_close(&files->fd);
    io_close(&files->shared_fd);
}

#endif
