/* Many addresses that all lead to one function, for hooks that are made at run time. */
#ifndef AGENT_NATIVE_HEAP_STUBS_X86_64_H
#define AGENT_NATIVE_HEAP_STUBS_X86_64_H

#include "agent/core/agent.h"

#define STUB_COUNT 1024
#define STUB_BYTES 16

extern INTERNAL const char stubs[STUB_COUNT][STUB_BYTES];

/* What each stub calls, with its index, its six integer arguments and its frame pointer. */
INTERNAL uintptr_t stub_called(size_t index, const uintptr_t *arguments, const uint64_t *frame);

#endif
