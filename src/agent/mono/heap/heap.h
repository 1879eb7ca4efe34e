/* Walks of the managed heap: heapshots, and the census after each major collection. */
#ifndef AGENT_MONO_HEAP_HEAP_H
#define AGENT_MONO_HEAP_HEAP_H

#include <stdbool.h>
#include <stdint.h>

/* Collects, and returns once the heapshot is out. On a thread that the runtime knows. */
void heap_take_shot(const char *name);

/* The collecting thread calls these. The first says whether the pause may take a heapshot. */
bool heap_begin_pause(void);
void heap_note_collection(bool has_ended, uint32_t generation);
void heap_end_pause(bool wants_census);

#endif
