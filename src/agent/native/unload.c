/* An unload is seen when the loader frees its records, unless the program has its own free. */
#include "agent/core/modules/dynsym.h"
#include "agent/core/threads/thread.h"

#include <dlfcn.h>

static __typeof__(dlclose) *real_dlclose;

static void find(void)
{
    real_dlclose = dynsym_next("dlclose");
    /* Before glibc 2.34, it comes with libdl. */
    if (!real_dlclose)
        dynsym_withdraw("dlclose");
}

const struct agent_part unload_part = {.find = find};

static void forget_unloaded(void *unused)
{
    (void)unused;
    modules_forget_unloaded();
}

EXPORT int dlclose(void *library)
{
    if (UNLIKELY(!real_dlclose))
        thread_ensure_started();
    int result = real_dlclose(library);
    thread_run_inside(forget_unloaded, NULL);
    return result;
}
