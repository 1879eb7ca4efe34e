/*
 * Managed stacks. The runtime's own walk takes microseconds, so it only serves as the teacher: we
 * walk by a rule for each return address, and trust a rule once a walk that used it has given the
 * runtime's answer. Trusted walks go into the thread's memo, as native ones do.
 */
#ifndef AGENT_MONO_FRAMES_H
#define AGENT_MONO_FRAMES_H

#include "agent/mono/managed.h"

uint32_t frames_capture_slowly(struct thread *thread, const uint64_t *frame);
/* By the runtime's walk, which alone knows where an exception was thrown. */
uint32_t frames_ask_runtime(struct thread *thread);
/* While the JIT is at work below `compiler`: adds its frame, unless it has called managed code. */
uint32_t frames_capture_compiling(struct thread *thread, const uint64_t *frame, uintptr_t compiler);

/* The id of the stack above the callback whose frame pointer is `frame`. The thread has entered. */
ALWAYS_INLINE uint32_t frames_capture(struct thread *thread, const uint64_t *frame)
{
    managed_cache(thread);
    uint32_t stack = memo_find(&thread->stacks.memo, frame);
    if (UNLIKELY(stack == MEMO_MISS))
        stack = frames_capture_slowly(thread, frame);
    if (UNLIKELY(managed_mode() & MODE_CHECKED))
        stacks_count_check(stack == frames_ask_runtime(thread));
    return stack;
}

#endif
