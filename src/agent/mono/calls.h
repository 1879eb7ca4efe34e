/* Entries to methods and exits from them. The JIT decides on each method as it compiles it. */
#ifndef AGENT_MONO_CALLS_H
#define AGENT_MONO_CALLS_H

#include "agent/mono/runtime.h"

/* In a visit. Warns if the method should be counted but its code is precompiled. */
void calls_check_code(MonoMethod *method, void *code);

#endif
