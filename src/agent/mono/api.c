/* The native side of the class Tapline.Profiler. */
#include "agent/api/api.h"

#include "agent/mono/heap.h"
#include "agent/mono/managed.h"

EXPORT void tapline_mono_enable(const char *classes);
EXPORT void tapline_mono_disable(const char *classes);
EXPORT void tapline_mono_heapshot(const char *name);
EXPORT int tapline_mono_is_attached(void);

int tapline_mono_is_attached(void)
{
    return managed_profiler && managed_thread();
}

void tapline_mono_enable(const char *classes)
{
    if (!tapline_mono_is_attached())
        return;
    api_enable(classes);
    managed_follow_mode();
}

void tapline_mono_disable(const char *classes)
{
    if (!tapline_mono_is_attached())
        return;
    api_disable(classes);
    managed_follow_mode();
}

void tapline_mono_heapshot(const char *name)
{
    if (tapline_mono_is_attached())
        heap_take_shot(name);
}
