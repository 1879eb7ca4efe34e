/* Hooks for the plain forms of allocating and freeing, which cost what the exported ones do. */
#ifndef AGENT_NATIVE_BUILTIN_FAST_HOOKS_H
#define AGENT_NATIVE_BUILTIN_FAST_HOOKS_H

#include "agent/native/heap/entry_points.h"

/* These functions have at most five arguments, so the entry comes as a sixth. */
typedef uintptr_t fast_hook(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e,
                            const struct entry *entry);

/* NULL if the function needs the general hook. */
fast_hook *fast_hook_for(const struct entry *entry);

#endif
