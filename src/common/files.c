#include "common/files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { MAX_LINKS = 40 };

static void folder_of(const char *path, char folder[PATH_MAX])
{
    snprintf(folder, PATH_MAX, "%.*s.", (int)(basename(path) - path), path);
}

/* Works for a file that is yet to be made. False at a link of /proc, which names an open file. */
static bool follow_links(const char *path, char end[PATH_MAX])
{
    snprintf(end, PATH_MAX, "%s", path);
    /* The kernel may refuse to follow another user's link, and then so do we. */
    if (access(path, F_OK) < 0 && errno != ENOENT)
        return false;
    char link[PATH_MAX];
    ssize_t size;
    for (int i = 0; i < MAX_LINKS && (size = readlink(end, link, sizeof link)) > 0; i++) {
        char folder[PATH_MAX];
        struct statfs system;
        folder_of(end, folder);
        if (statfs(folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
            return false;
        size_t kept = link[0] == '/' ? 0 : (size_t)(basename(end) - end);
        snprintf(end + kept, PATH_MAX - kept, "%.*s", (int)size, link);
    }
    return true;
}

int new_file_open(struct new_file *file, const char *path, struct error *error)
{
    *file = (struct new_file){0};
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (strcmp(path, "-") == 0) {
        snprintf(file->path, sizeof file->path, "standard output");
        file->stream = stdout;
    } else if (!follow_links(path, file->path) || (exists && !S_ISREG(old.st_mode))) {
        /* /dev/stdout may lead to a file that others are writing. */
        snprintf(file->path, sizeof file->path, "%s", path);
        file->stream = fopen(path, "ae");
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

bool files_collide(const char *first, const char *second)
{
    const char *paths[] = {first, second};
    struct stat files[2];
    char ends[2][PATH_MAX] = {"", ""};
    for (size_t i = 0; i < 2; i++) {
        bool exists = stat(paths[i], &files[i]) == 0;
        if (exists ? !S_ISREG(files[i].st_mode) : !follow_links(paths[i], ends[i]))
            return false;
        char folder[PATH_MAX];
        folder_of(ends[i], folder);
        if (!exists && stat(folder, &files[i]) < 0)
            return false;
    }
    return files[0].st_dev == files[1].st_dev && files[0].st_ino == files[1].st_ino &&
           strcmp(basename(ends[0]), basename(ends[1])) == 0;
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
