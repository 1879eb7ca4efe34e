/* How the daemon asks the finder of a run, a process of the client, for a module's debug files. */
#ifndef PROTOCOL_DEBUG_REQUESTS_H
#define PROTOCOL_DEBUG_REQUESTS_H

#include "common/build_id.h"
#include "common/error.h"

#include <limits.h>

/* A module as a profile has it. */
struct debug_module {
    uint64_t key, head_size;
    const char *path;
    const char *build_id; /* empty if it is not known */
    int fd;               /* its own file, borrowed; -1 if that is not at hand */
};

/* One packet, with the descriptor of the module's own file if there is one. */
struct debug_request {
    uint64_t key, head_size;
    struct build_id build_id;
    char path[PATH_MAX];
};

/* One packet, with the descriptors of a struct debug_files. Without any, the daemon looks itself.
 */
struct debug_reply {
    char path[PATH_MAX];
    struct error trouble; /* for the user; empty if there was none */
};

#endif
