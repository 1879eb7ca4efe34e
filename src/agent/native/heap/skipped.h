/*
 * For a session that began exact and went on sampled: the addresses whose latest block was not
 * recorded. Any other free must be, since its block may be from before the change. This takes a bit
 * for every 8 bytes of the heap, and no lock. A forked child inherits it along with the blocks.
 */
#ifndef AGENT_NATIVE_HEAP_SKIPPED_H
#define AGENT_NATIVE_HEAP_SKIPPED_H

#include <stdbool.h>

/* Returns whether it was there already. Without memory it adds nothing, which costs an event. */
bool skipped_add(const void *block);
void skipped_remove(const void *block);
bool skipped_has(const void *block);

#endif
