/* Gives each managed method a location, and names it to the daemon. */
#ifndef AGENT_MONO_METHODS_H
#define AGENT_MONO_METHODS_H

#include "agent/mono/managed.h"

/* These call the runtime, so not while the world is stopped. 0 while the daemon is not reading. */
uint32_t methods_location(MonoMethod *method);
uint32_t methods_location_of_name(const char *name);
uint32_t methods_learn(struct thread *thread, MonoMethod *method);

ALWAYS_INLINE uint32_t methods_cached_location(struct thread *thread, MonoMethod *method)
{
    uint64_t location = map_get(&thread->managed->locations, (uintptr_t)method);
    return LIKELY(location) ? (uint32_t)location : methods_learn(thread, method);
}

/* The method whose code holds `pc`, or NULL. Some wrappers serve all domains from the root. */
MonoJitInfo *methods_code_at(MonoDomain *domain, uintptr_t pc);

/* The runtime has freed methods, so their addresses may come back as others. */
void methods_forget(void);

#endif
