#include "agent/mono/startup.h"

#include "agent/mono/imports.h"
#include "common/macros.h"

#include <string.h>

static char *(*real_getenv)(const char *name);
static struct waiter {
    const char *variable;
    startup_step *step; /* NULL once it has run */
} waiters[2];

static char *hook_getenv(const char *name)
{
    char *value = real_getenv(name);
    for (struct waiter *waiter = waiters; waiter < waiters + ARRAY_SIZE(waiters); waiter++) {
        startup_step *step = waiter->step;
        if (step && strcmp(name, waiter->variable) == 0) {
            waiter->step = NULL;
            value = step(value);
        }
    }
    return value;
}

static int hook_runtime(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    static const struct import import = {"getenv", (void *)hook_getenv, (void **)&real_getenv};
    return imports_is_runtime(info) && imports_replace(info, &import, 1);
}

bool startup_await(const char *variable, startup_step *step)
{
    if (!real_getenv)
        dl_iterate_phdr(hook_runtime, NULL);
    for (size_t i = 0; real_getenv && i < ARRAY_SIZE(waiters); i++) {
        if (!waiters[i].step) {
            waiters[i] = (struct waiter){variable, step};
            return true;
        }
    }
    return false;
}
