/* Turns one module's calls of a function to another, and leaves all other modules alone. */
#ifndef AGENT_MONO_IMPORTS_H
#define AGENT_MONO_IMPORTS_H

#include <link.h>
#include <stdbool.h>

struct import {
    const char *name;
    void *replacement;
    void **original;
};

bool imports_is_runtime(const struct dl_phdr_info *info);

/* From a callback of dl_iterate_phdr. False if the loader is not done with the module yet. */
bool imports_replace(const struct dl_phdr_info *info, const struct import *imports, size_t count);

#endif
