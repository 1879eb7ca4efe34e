/* Built in place of mono/ when Mono's headers are missing. */
#include "agent/core/agent.h"
#include "agent/core/stream/definitions.h"

/* NULL in a program without Mono. */
extern void mono_jit_init(void) __attribute__((weak, visibility("default")));

static void warn_of_mono(void)
{
    if (mono_jit_init)
        definitions_warn(
            true, 0,
            "managed code is not measured: Tapline was built without Mono support, so the "
            "figures are those of Mono's native side; install libmono-2.0-dev and build again");
}

const struct agent_part mono_part = {.start = warn_of_mono};
