/*
 * Clears old pointers out of the new blocks of allocators other than glibc's, for the reason that
 * heap/clearing.h gives. These blocks have no header that tells their size or that they are fresh.
 */
#ifndef AGENT_NATIVE_SCAN_REUSED_H
#define AGENT_NATIVE_SCAN_REUSED_H

#include "agent/core/agent.h"

/* Whether the hooks of entry points, also those inside the program, have to call
 * reused_clear_entry. */
extern INTERNAL _Atomic bool reused_clears_entries;

/* While delegating. The block, which may be NULL, keeps its first `kept` bytes. */
void reused_clear_entry(void *block, size_t kept, size_t size);
/* For a resized block of which it is not known how much it has kept. */
void reused_note_uncleared(void);

/* As clearing_has_stopped. */
bool reused_has_stopped(void);
/* How much to clear of a block of `size` bytes from `function`. `usable` is 0 if not known. */
size_t reused_extent(const char *function, size_t size, size_t usable);

#endif
