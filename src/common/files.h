/* Writing files so that a failure never leaves half of one, or costs the one that was there. */
#ifndef COMMON_FILES_H
#define COMMON_FILES_H

#include "common/error.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>

struct new_file {
    FILE *stream;
    char path[PATH_MAX];
    char temporary[PATH_MAX +
                   16]; /* empty if the file is not a regular one, and so written directly */
};

/* "-" is standard output. A symbolic link stays, and the file that it leads to is replaced. */
int new_file_open(struct new_file *file, const char *path, struct error *error);
/* Puts the file in its place if `keep` and all writes succeeded. */
int new_file_close(struct new_file *file, bool keep, struct error *error);

/* Whether both are of one file, which was not written in between. */
bool files_are_same(const struct stat *a, const struct stat *b);

/* Whether both paths lead to one regular file, or will once it has been made. */
bool files_collide(const char *first, const char *second);

/* In TMPDIR. Returns a descriptor, or -1 with errno set. `flags` are those of mkostemp. */
int files_open_nameless(int flags);

/* Makes the folders before the last slash, with mode 0700. Sets errno. */
int files_make_folders(const char *path);

#endif
