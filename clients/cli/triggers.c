/* The options that have the daemon take heapshots by itself. */
#include "clients/cli/launch.h"
#include "common/clock.h"

OPTION(heapshot_every, "run attach", "heapshot-every", 0, OPTION_SECONDS, "SECONDS",
       "Take a heapshot this often");
OPTION(heapshot_at_rss, "run attach", "heapshot-at-rss", 0, OPTION_SIZE, "BYTES",
       "Take a heapshot when the RSS reaches this");

static int prepare(struct launch *launch, struct error *error)
{
    if (json_u64(launch->params, "heapshot_every", NS_PER_S) < 10 * NS_PER_MS)
        return error_set(error, -EINVAL, "--heapshot-every must be at least 0.01 seconds");
    if (!json_u64(launch->params, "heapshot_at_rss", 1))
        return error_set(error, -EINVAL, "--heapshot-at-rss must be above 0");
    return 0;
}

static const struct launch_step triggers_step = {.prepare = prepare};
REGISTER(launch_steps, triggers_step);
