/* The options of `run` and `attach` that only Mono has. */
#include "clients/cli/launch.h"
#include "protocol/mono_options.h"

static int prepare(struct launch *launch, struct error *error)
{
    const struct launch_options *options = launch->options;
    const struct {
        const char *key, *value;
    } given[] = {{"heapshot", options->mono_heapshot},
                 {"cover", options->mono_cover},
                 {"callspec", options->mono_callspec}};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(given); i++) {
        if (given[i].value)
            rc = mono_options_add(&launch->settings, given[i].key, given[i].value, error);
    }
    return rc;
}

const struct launch_step mono_step = {.prepare = prepare};
