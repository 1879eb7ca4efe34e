/* Another process's memory and its map. These need the right to trace it, but do not stop it. */
#ifndef COMMON_PTRACE_REMOTE_H
#define COMMON_PTRACE_REMOTE_H

#include "common/array.h"
#include "common/glibc/libraries.h"

#include <stdint.h>
#include <sys/types.h>

/* All or nothing. Both respect the pages' protection. */
bool remote_read(pid_t pid, uint64_t address, void *out, size_t size);
bool remote_write(pid_t pid, uint64_t address, const void *data, size_t size);

struct remote_mapping {
    uint64_t start, end, offset, inode;
    bool readable, writable, executable, shared, deleted;
    char *path; /* "" for anonymous memory; without the mark of a deleted file */
};

/* Replaces the contents of `mappings`, which are in order of address. 0 or a negative errno. */
int remote_read_mappings(pid_t pid, struct array *mappings);
void remote_free_mappings(struct array *mappings);
/* Each gives NULL if there is none. */
const struct remote_mapping *remote_mapping_at(const struct array *mappings, uint64_t address);
const struct remote_mapping *remote_code_of(const struct array *mappings,
                                            enum glibc_library library);
/* The first whose path has `text` in it. */
const struct remote_mapping *remote_code_named(const struct array *mappings, const char *text);
/* The address of the first such bytes, or 0. */
uint64_t remote_search(pid_t pid, const struct remote_mapping *mapping, const void *bytes,
                       size_t size);

#endif
