/*
 * The functions by which allocators make, resize and free blocks, beside those that the agent
 * exports. Programs test for these names and then take another path, so the agent must not export
 * them: a module's function gets a hook only once the module is there.
 */
#ifndef AGENT_NATIVE_HEAP_ENTRY_POINTS_H
#define AGENT_NATIVE_HEAP_ENTRY_POINTS_H

#include "agent/core/agent.h"
#include "protocol/hook_plan.h"

#include <link.h>

/* A function of a loaded module. */
struct entry {
    const struct entry_point *point;
    const struct link_map *module;
    uintptr_t address;
    /* For one of the program itself, whose other functions may have no dynamic symbols. */
    const struct planned_hook *planned;
    uintptr_t translate_mib;
    uintptr_t usable_size; /* for one of a library: its allocator's function, or 0 */
    uintptr_t malloc;      /* for a form of new that does what this does, unless it fails; or 0 */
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
/* Tells a form of new that a hook beneath it has dealt with its block. */
extern INTERNAL THREAD_LOCAL const void *entry_last_block;

/* What a stub's call leads to. `frame` is the stub's frame pointer. */
uintptr_t entry_hook_call(const struct entry *entry, const uintptr_t *arguments,
                          const uint64_t *frame);

#endif
