/*
 * What an agent knows of allocators other than glibc's. It lies in the program's private memory, so
 * a forked child and an image inherit it. A scan may stop the agent at any store.
 */
#ifndef PROTOCOL_ALLOCATOR_NOTES_H
#define PROTOCOL_ALLOCATOR_NOTES_H

#include "common/strings.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { ALLOCATOR_MAX_RANGES = 1 << 16, ALLOCATOR_MAX_SIZES = 2048 };

/* Who asked the kernel for a range of memory. */
enum mapper {
    MAPPER_PROGRAM,
    MAPPER_LIBRARY, /* a library that holds nothing but an allocator */
    MAPPER_CALL,    /* other code, within a call of an allocator */
    MAPPER_UNSURE,  /* another library that defines malloc, outside such a call */
};

struct allocator_range {
    _Atomic uint64_t start, end; /* the row is free if `end` is 0 */
    _Atomic uint64_t mapper;
};

struct allocator_notes {
    _Atomic uint64_t ranges, range_count; /* the address of the rows, which are in no order */
    _Atomic uint32_t lacks_ranges, lacks_sizes;
    _Atomic uint32_t uses_slack;  /* the program has called malloc_usable_size */
    _Atomic uint32_t has_cleared; /* old pointers, out of these allocators' new blocks */
    uint64_t malloc_module;       /* where the library that defines malloc starts */
    _Atomic uint64_t usable_sizes[ALLOCATOR_MAX_SIZES]; /* a set; 0 in a free slot */
    /* The variables of a jemalloc inside the program, from the thread pointer. */
    uint64_t tls_offset, tls_size;
};

/* By the name of its file, since a program's own library may export the same functions. */
static inline bool is_allocator_library(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    return string_starts_with(name, "libjemalloc") || string_starts_with(name, "libmimalloc") ||
           string_starts_with(name, "libtcmalloc");
}

#endif
