/* The functions by which allocators make, resize and free blocks, and how to read a call of each.
 */
#ifndef PROTOCOL_ALLOCATORS_H
#define PROTOCOL_ALLOCATORS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum entry_action {
    ENTRY_ALLOCATE,
    ENTRY_NEW,  /* allocates, but may throw or call the program's new_handler */
    ENTRY_COPY, /* returns a new string */
    ENTRY_COPY_WIDE,
    ENTRY_COPY_PATH, /* the same, unless `block` is a buffer to fill */
    ENTRY_RESIZE,
    ENTRY_RESIZE_OR_FREE, /* frees the block if it fails */
    ENTRY_EXTEND,         /* xallocx */
    ENTRY_FREE,
    ENTRY_FREE_HEAP,
    ENTRY_INTERNAL,        /* allocates only for the allocator itself */
    ENTRY_CONTROL_BY_NAME, /* mallctl */
    ENTRY_CONTROL_BY_MIB,
    ENTRY_MEASURE, /* malloc_usable_size */
    ENTRY_MAP,     /* stands in for the mmap of libc, or its like */
};

struct entry_point {
    char name[40]; /* not a pointer, which the loader would have to relocate */
    uint8_t action;
    /* The places of arguments, from 1, or 0 for none. The block has `count` times `size` bytes. */
    uint8_t block, count, size;
    bool is_indirect; /* `block` points at the block's address, and the result is an error number */
};

enum entry_family_id {
    FAMILY_STANDARD, /* the malloc family, and the forms of new and delete */
    FAMILY_EXTENSIONS,
    FAMILY_RUST,
    FAMILY_MEASURES,
    FAMILY_MAPPINGS,
    FAMILY_JEMALLOC, /* this and the later ones are of one named allocator each */
    FAMILY_PREFIXED_JEMALLOC,
    FAMILY_TCMALLOC,
    FAMILY_MIMALLOC,
    FAMILY_COUNT,
};

/* A library that lacks a family's first function has none of the others. */
struct entry_family {
    const char *allocator;
    const struct entry_point *points;
    size_t count;
};

extern const struct entry_family entry_families[FAMILY_COUNT];

#endif
