/*
 * Counts the time in which any thread waits for the daemon, and holds it to --max-stall-share.
 * Waiting beyond the share is a debt, which time pays off. A small debt makes the session sample
 * the heap, or sample it more sparsely. A large one makes threads drop events instead of waiting.
 * Nothing here takes a lock.
 */
#ifndef AGENT_CORE_STREAM_STALLS_H
#define AGENT_CORE_STREAM_STALLS_H

#include "agent/core/agent.h"

/* Set while the thread's waits do not count: it is the agent's own, or is taking a heapshot. */
extern INTERNAL THREAD_LOCAL bool stalls_are_waived;

/* Counts the time from `since_ns` until now, and returns now. */
uint64_t stalls_count(struct shared_control *control, uint64_t since_ns);
/* Whether the thread may wait on to send this block of events. May begin to sample. */
bool stalls_allow(struct shared_control *control, const uint8_t *block, size_t size);
/* True for a moment after a refusal, so that not every dropped event costs an attempt to send. */
bool stalls_just_refused(void);

#endif
