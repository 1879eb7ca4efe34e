/* Collections, moves, handles and finalization. */
#ifndef AGENT_MONO_GC_H
#define AGENT_MONO_GC_H

/* On the finalizer thread, whenever it has run out of work. */
void gc_end_finalizer_pass(void);

#endif
