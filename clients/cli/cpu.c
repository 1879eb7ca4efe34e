/* The options of CPU sampling. */
#include "clients/cli/launch.h"
#include "protocol/shared.h"

OPTION(cpu_rate, "run attach", "cpu-rate", 0, OPTION_COUNT, "HZ",
       "Sample the CPU so often a second (100)");
OPTION(wall, "run attach", "wall", 0, OPTION_FLAG, NULL,
       "Sample threads while they are blocked too");

static int prepare(struct launch *launch, struct error *error)
{
    const cJSON *params = launch->params;
    struct settings *settings = &launch->settings;
    settings->cpu_hz = json_u64(params, "cpu_rate", SAMPLING_DEFAULT_HZ);
    settings->wall = json_flag(params, "wall");
    if (settings->cpu_hz < 1 || settings->cpu_hz > SAMPLING_MAX_HZ)
        return error_set(error, -EINVAL, "--cpu-rate takes from 1 to %d samples a second",
                         SAMPLING_MAX_HZ);
    /* Whoever says how to sample, and not what to record, wants samples. */
    if ((settings->wall || json_get(params, "cpu_rate")) && !json_get(params, "enable") &&
        !json_flag(params, "paused"))
        settings->mode |= CLASS_CPU;
    return 0;
}

static const struct launch_step cpu_step = {.prepare = prepare};
REGISTER(launch_steps, cpu_step);
