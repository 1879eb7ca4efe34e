/*
 * The functions by which allocators make, resize and free blocks, beside those that the agent
 * exports. Programs test for these names and then take another path, so the agent must not export
 * them: a module's function gets a hook only once the module is there.
 */
#ifndef AGENT_NATIVE_HEAP_ENTRY_POINTS_H
#define AGENT_NATIVE_HEAP_ENTRY_POINTS_H

#include <link.h>
#include <stdbool.h>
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
};

struct entry_point {
    char name[40]; /* not a pointer, which the loader would have to relocate */
    uint8_t action;
    /* The places of arguments, from 1, or 0 for none. The block has `count` times `size` bytes. */
    uint8_t block, count, size;
    bool is_indirect; /* `block` points at the block's address, and the result is an error number */
};

/* A function of a loaded module. */
struct entry {
    const struct entry_point *point;
    const struct link_map *module;
    uintptr_t address;
};

typedef void entry_taker(const struct entry *entry);

/*
 * Yields the entry points that the module defines, which need not be relocated yet.
 * `with_standard` adds those that the agent exports too, such as malloc.
 */
void entry_points_find(const struct link_map *module, bool with_standard, entry_taker *take);
/* The name of an allocator whose own functions the module defines, or NULL. */
const char *entry_points_allocator(const struct link_map *module);
/* Returns the address of a new hook, or 0 if there is no room. One thread at a time. */
uintptr_t entry_hook_create(const struct entry *entry);

#endif
