/*
 * Before 2.76, GLib carves its containers out of slabs, where no leak shows. Under Valgrind it uses
 * malloc instead, and so it does if G_SLICE says so. The hook says that without setting a variable.
 */
#include "agent/core/agent.h"
#include "agent/core/definitions.h"
#include "agent/core/dynsym.h"
#include "agent/core/optional.h"
#include "agent/core/session.h"
#include "agent/core/thread.h"

enum { FIRST_MINOR_VERSION_WITHOUT_SLICES = 76 };

static const char variable[] = "G_SLICE";

/* Protected, so that the agent's own calls do not go to a getenv that the program defines. */
__attribute__((visibility("protected"))) char *hook_getenv(const char *name) __asm__("getenv");

/* The first is what would serve without us, and the second is glibc's own. */
static __typeof__(hook_getenv) *_Atomic real_getenv[2];

char *hook_getenv(const char *name)
{
    const char *caller = __builtin_return_address(0);
    bool is_own = caller >= library_start && caller < per_image_end;
    if (UNLIKELY(!real_getenv[is_own]))
        real_getenv[is_own] =
            (__typeof__(hook_getenv) *)(is_own ? dynsym_of_glibc : dynsym_next)("getenv");
    char *value = real_getenv[is_own](name);
    if (LIKELY(name[0] != variable[0]) || strcmp(name, variable) != 0)
        return value;
    thread_ensure_started();
    /* Its other word, debug-blocks, would keep a pointer to every block. */
    return session_is_open() && !agent_settings.attached ? "always-malloc" : value;
}

static void warn_after_attach(void)
{
    /* With the lock of the loader's list, since another thread may be unloading a module. */
    const unsigned *minor = NULL;
    if (agent_settings.attached)
        optional_find_now((void **)&minor, "glib_minor_version");
    if (!minor || *minor >= FIRST_MINOR_VERSION_WITHOUT_SLICES)
        return;
    const char *value = hook_getenv(variable);
    if (!value || !strstr(value, "always-malloc"))
        definitions_warn(false, 0,
                         "GLib 2.%u keeps its containers in slabs, so they are not counted singly "
                         "and their leaks are not measured; start the program with 'tapline run' "
                         "or with G_SLICE=always-malloc",
                         *minor);
}

static const struct agent_part glib_part = {.start = warn_after_attach};
REGISTER(agent_parts, glib_part);
