/* The options of CPU sampling. */
#include "clients/cli/launch.h"
#include "protocol/shared.h"

static int prepare(struct launch *launch, struct error *error)
{
    const struct launch_options *options = launch->options;
    struct settings *settings = &launch->settings;
    settings->cpu_hz = launch_number_or(options->cpu_hz, SAMPLING_DEFAULT_HZ);
    settings->wall = options->wall;
    if (settings->cpu_hz < 1 || settings->cpu_hz > SAMPLING_MAX_HZ)
        return error_set(error, -EINVAL, "--cpu-rate takes from 1 to %d samples a second",
                         SAMPLING_MAX_HZ);
    /* Whoever says how to sample, and not what to record, wants samples. */
    if ((settings->wall || launch_is_given(options->cpu_hz)) && !options->enable &&
        !options->paused)
        settings->mode |= CLASS_CPU;
    return 0;
}

const struct launch_step cpu_step = {.prepare = prepare};
