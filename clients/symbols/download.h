/*
 * Gets debug files from the servers of DEBUGINFOD_URLS. libdebuginfod runs in a child process,
 * which can be ended at any time, and which keeps curl and its libraries out of this one.
 */
#ifndef CLIENTS_SYMBOLS_DOWNLOAD_H
#define CLIENTS_SYMBOLS_DOWNLOAD_H

#include "common/build_id.h"
#include "common/error.h"

#include <limits.h>

/* With this option and a build id, tapline is that child. */
#define DOWNLOAD_OPTION "--download-debug-file"

/* All the downloads of one command. All zeros is a new one. */
struct downloads {
    bool is_silent;    /* otherwise progress goes to standard error */
    bool has_given_up; /* after a failure, only libdebuginfod's cache is asked */
    uint64_t spent_ns;
};

bool download_is_enabled(void);
/* For all downloads together. */
uint64_t download_limit_ns(void);

/*
 * Gives the file's path in the cache. `name` is for messages. Returns -ENOENT if it is not to be
 * had; any other failure sets the error, and is the last one.
 */
int download_find(struct downloads *downloads, const struct build_id *id, const char *name,
                  struct error *error, char path[PATH_MAX]);

/* What the child writes to its standard output, one message at a time. */
struct download_news {
    enum { DOWNLOAD_PROGRESS, DOWNLOAD_DONE, DOWNLOAD_FAILED, DOWNLOAD_NO_LIBRARY } kind;
    int cause;
    uint64_t done_bytes, total_bytes;
    char text[PATH_MAX]; /* the path, or why the library cannot be loaded */
};

_Noreturn void download_serve(const char *build_id);

#endif
