/*
 * While a profiler listens for moves, the collector's workers add them to one queue without a lock.
 * With more than one worker, that crashes the program.
 */
#ifndef AGENT_MONO_HEAP_PARALLEL_H
#define AGENT_MONO_HEAP_PARALLEL_H

#include <stdbool.h>

/* For each session. Keeps a runtime that has yet to start to one worker. False if it has more. */
bool parallel_prevent(bool late);

#endif
