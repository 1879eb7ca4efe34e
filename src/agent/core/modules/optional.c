#include "agent/core/modules/optional.h"

#include "agent/core/modules/dynsym.h"
#include "agent/core/session.h"
#include "agent/core/threads/thread.h"
#include "common/glibc/threads.h"

#include <string.h>

void optional_find_all(void)
{
    REGISTRY_EACH (optional_functions, function) {
        void *found = optional_is_found(function) ? *function->real : dynsym_next(function->name);
        *function->real = found ? found : (void *)function->stand_in;
    }
}

bool optional_is_absent(const char *name)
{
    REGISTRY_EACH (optional_functions, function) {
        if (!optional_is_found(function) && strcmp(function->name, name) == 0)
            return true;
    }
    return false;
}

struct lookup {
    const char *name;
    void *found;
};

/* The callback runs with the loader's lock for its list of modules. */
static int look_up(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)module, (void)size;
    struct lookup *lookup = argument;
    lookup->found = dynsym_next(lookup->name);
    return true;
}

optional_call *optional_find_now(void **real, const char *name)
{
    struct lookup lookup = {.name = name};
    dl_iterate_phdr(look_up, &lookup);
    if (lookup.found)
        *real = lookup.found;
    return lookup.found;
}

EXPORT void *hook_threads_start(void *a, void *b, void *c) __asm__(GLIBC_THREADS_START_SYMBOL);

static __typeof__(hook_threads_start) *real_threads_start;

static void find(void)
{
    real_threads_start = dynsym_next(GLIBC_THREADS_START_SYMBOL);
}

const struct agent_part optional_part = {.find = find};

static void tell_parts(void *unused)
{
    (void)unused;
    AGENT_EACH_PART (part) {
        if (part->threads_loaded)
            part->threads_loaded();
    }
}

void *hook_threads_start(void *a, void *b, void *c)
{
    /* Not by starting the agent: a libpthread that came with the program starts before libc. */
    if (!real_threads_start)
        find();
    void *result = real_threads_start(a, b, c);
    if (session_is_open())
        thread_run_inside(tell_parts, NULL);
    return result;
}
