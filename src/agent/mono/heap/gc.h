/* Collections, moves, handles and finalization. */
#ifndef AGENT_MONO_HEAP_GC_H
#define AGENT_MONO_HEAP_GC_H

#include "agent/core/agent.h"

/* After a pause, an address may be that of another object. */
extern INTERNAL _Atomic uint64_t gc_pause_count;

/* On the finalizer thread, whenever it has run out of work. */
void gc_end_finalizer_pass(void);

#endif
