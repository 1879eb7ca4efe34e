/* The native side of the class Tapline.Profiler. */
#include "agent/api/api.h"

#include "agent/core/session.h"
#include "agent/mono/heap/heap.h"
#include "agent/mono/managed.h"

EXPORT void tapline_mono_enable(const char *classes);
EXPORT void tapline_mono_disable(const char *classes);
EXPORT void tapline_mono_heapshot(const char *name);
EXPORT int tapline_mono_is_attached(void);

int tapline_mono_is_attached(void)
{
    return managed_profiler && session_is_open();
}

static void switch_classes(void (*change)(const char *classes), const char *classes)
{
    MANAGED_VISIT();
    /* A Mono that is profiled as a native program lacks what the rest would call. */
    if (!managed_profiler)
        return;
    change(classes);
    managed_follow_mode();
}

void tapline_mono_enable(const char *classes)
{
    switch_classes(api_enable, classes);
}

void tapline_mono_disable(const char *classes)
{
    switch_classes(api_disable, classes);
}

void tapline_mono_heapshot(const char *name)
{
    MANAGED_VISIT();
    if (managed_profiler)
        heap_take_shot(name);
}
