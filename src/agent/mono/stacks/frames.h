/*
 * Managed stacks. The runtime's own walk takes microseconds, so we walk by a cached rule for each
 * return address, and only as far as the thread's last stack. The runtime is asked when a rule is
 * missing, and to confirm one that is a guess. The thread must have come in by cache_enter.
 */
#ifndef AGENT_MONO_STACKS_FRAMES_H
#define AGENT_MONO_STACKS_FRAMES_H

#include "agent/mono/managed.h"

/*
 * The id of the stack above the callback whose frame pointer is `frame`. If the JIT itself is the
 * caller, it is the innermost frame.
 */
uint32_t frames_capture(struct thread *thread, const uint64_t *frame);
/* By the runtime's walk, which alone knows where an exception was thrown. */
uint32_t frames_ask_runtime(struct thread *thread);

#endif
