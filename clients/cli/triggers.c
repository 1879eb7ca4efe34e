/* The options that have the daemon take heapshots by itself. */
#include "clients/cli/launch.h"
#include "common/clock.h"

static int prepare(struct launch *launch, struct error *error)
{
    if (launch->options->heapshot_every_ns < 10 * NS_PER_MS)
        return error_set(error, -EINVAL, "--heapshot-every must be at least 0.01 seconds");
    if (!launch->options->heapshot_at_rss_bytes)
        return error_set(error, -EINVAL, "--heapshot-at-rss must be above 0");
    return 0;
}

const struct launch_step triggers_step = {.prepare = prepare};
