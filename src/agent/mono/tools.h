/* What several parts share. */
#ifndef AGENT_MONO_TOOLS_H
#define AGENT_MONO_TOOLS_H

#include "agent/mono/managed.h"
#include "common/origin.h"

/* With the definitions lock: as definitions_put, for a text of the form "first NUL second". */
bool tools_put_pair(struct event event, const char *first, const char *second);
/* The same, followed by the origin unless that is NULL. */
bool tools_put_with_origin(struct event event, const char *first, const char *second,
                           const struct origin *origin);

/* A handle has one callback for each event, so a part that shares an event needs its own. */
static inline void tools_ensure_handle(MonoProfilerHandle *handle)
{
    if (!*handle)
        *handle = mono_profiler_create(NULL);
}

#endif
