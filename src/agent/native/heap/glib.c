/*
 * Before 2.76, GLib carves its containers out of slabs, where no leak shows. Under Valgrind it uses
 * malloc instead, and so it does if G_SLICE says so. The hook says that without setting a variable.
 */
#include "agent/core/agent.h"
#include "agent/core/modules/dynsym.h"
#include "agent/core/modules/optional.h"
#include "agent/core/session.h"
#include "agent/core/stream/definitions.h"
#include "agent/core/threads/thread.h"

enum { FIRST_MINOR_VERSION_WITHOUT_SLICES = 76 };

static const char variable[] = "G_SLICE";

EXPORT char *hook_getenv(const char *name) __asm__("getenv");

static __typeof__(hook_getenv) *_Atomic real_getenv;

/* No later than the start, since libc's symbol may then be redirected to the hook. */
static void find(void)
{
    real_getenv = (__typeof__(hook_getenv) *)dynsym_next("getenv");
}

char *hook_getenv(const char *name)
{
    if (UNLIKELY(!real_getenv))
        find();
    char *value = real_getenv(name);
    if (LIKELY(name[0] != variable[0]) || strcmp(name, variable) != 0)
        return value;
    thread_ensure_started();
    /* Its other word, debug-blocks, would keep a pointer to every block. */
    return session_is_open() && !agent_settings.since_attach ? "always-malloc" : value;
}

static void warn_after_attach(void)
{
    /* With the lock of the loader's list, since another thread may be unloading a module. */
    const unsigned *minor = NULL;
    if (agent_settings.since_attach && !session_is_resumed())
        optional_find_now((void **)&minor, "glib_minor_version");
    if (!minor || *minor >= FIRST_MINOR_VERSION_WITHOUT_SLICES)
        return;
    const char *value = real_getenv(variable);
    if (!value || !strstr(value, "always-malloc"))
        definitions_warn(false, 0,
                         "GLib 2.%u keeps its containers in slabs, so they are not counted singly "
                         "and their leaks are not measured; start the program with 'tapline run' "
                         "or with G_SLICE=always-malloc",
                         *minor);
}

const struct agent_part glib_part = {.find = find, .start = warn_after_attach};
