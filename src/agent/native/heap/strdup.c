/* libc's strdup calls malloc, and is seen there. That of mimalloc 3 allocates by itself. */
#include "agent/core/modules/dynsym.h"
#include "agent/native/heap/allocator.h"

#include <string.h>

static __typeof__(strdup) *real_strdup;
static __typeof__(strndup) *real_strndup;
static bool is_the_allocators;

static void find(void)
{
    is_the_allocators = dynsym_behind("strdup") == allocator_module() && !allocator_is_glibc() &&
                        !allocator_is_bypassed();
    real_strdup = dynsym_next("strdup");
    real_strndup = dynsym_next("strndup");
}

const struct agent_part strdup_part = {.find = find};

static NOINLINE char *recorded_copy(const char *name, const char *text, size_t length)
{
    if (!allocator_wants(length + 1))
        return real_strndup(text, length);
    return ALLOCATOR_RECORDED(name, length + 1, real_strndup(text, length));
}

EXPORT char *strdup(const char *text)
{
    if (UNLIKELY(!real_strndup))
        thread_ensure_started();
    return is_the_allocators ? recorded_copy("strdup", text, strlen(text)) : real_strdup(text);
}

EXPORT char *strndup(const char *text, size_t most)
{
    if (UNLIKELY(!real_strndup))
        thread_ensure_started();
    return is_the_allocators ? recorded_copy("strndup", text, strnlen(text, most))
                             : real_strndup(text, most);
}
