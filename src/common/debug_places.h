/* The usual places of the files that hold a module's debug information. They are those of gdb. */
#ifndef COMMON_DEBUG_PLACES_H
#define COMMON_DEBUG_PLACES_H

#include "common/build_id.h"

#include <limits.h>

/* Is given each path in turn, whether or not a file is there. */
struct debug_places {
    void (*visit)(void *context, const char *path);
    void *context;
};

/* Where a distribution's debug packages put it. Nowhere if the id is empty. */
void debug_places_by_id(struct debug_places places, const struct build_id *id, const char *suffix);
/* For a file that belongs to the one at `path`. */
void debug_places_near(struct debug_places places, const char *path, const char *name,
                       const char *suffix);
/* For the debug file of the module at `path`. `link` is from .gnu_debuglink, or else empty. */
void debug_places_of_module(struct debug_places places, const char *path, const char *link,
                            bool has_build_id);

/* Where an open file is now: its path may be a link, or its folder may have been renamed. */
bool debug_places_current_path(int fd, char out[PATH_MAX]);

#endif
