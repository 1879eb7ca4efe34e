#include "common/files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int new_file_open(struct new_file *file, const char *path, struct error *error)
{
    *file = (struct new_file){0};
    struct stat old;
    /* Links too are written through: /dev/stdout may lead to a file that others are writing. */
    bool exists = lstat(path, &old) == 0;
    bool is_stdout = strcmp(path, "-") == 0;
    snprintf(file->path, sizeof file->path, "%s", is_stdout ? "standard output" : path);
    if (is_stdout) {
        file->stream = stdout;
    } else if (exists && !S_ISREG(old.st_mode)) {
        file->stream = fopen(path, "we");
    } else {
        snprintf(file->temporary, sizeof file->temporary, "%s.%d.tmp", file->path, gettid());
        unlink(file->temporary);
        file->stream = fopen(file->temporary, "wxe");
        if (file->stream && exists)
            fchmod(fileno(file->stream), old.st_mode & 0777);
    }
    return file->stream ? 0 : error_system(error, "cannot write %s", path);
}

int new_file_close(struct new_file *file, bool keep, struct error *error)
{
    bool written = fflush(file->stream) == 0 && !ferror(file->stream);
    if (file->stream != stdout)
        written &= fclose(file->stream) == 0;
    if (keep && written && (!file->temporary[0] || rename(file->temporary, file->path) == 0))
        return 0;
    int rc = keep ? error_system(error, "cannot write %s", file->path) : 0;
    if (file->temporary[0])
        unlink(file->temporary);
    return rc;
}

bool files_are_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

int files_open_nameless(int flags)
{
    const char *folder = getenv("TMPDIR");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/tapline-XXXXXX", folder && *folder ? folder : P_tmpdir);
    int fd = mkostemp(path, flags | O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

int files_make_folders(const char *path)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    for (char *slash = folder; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(folder, 0700) < 0 && errno != EEXIST)
            return -1;
    }
    return 0;
}
