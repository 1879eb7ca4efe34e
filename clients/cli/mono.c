/* The options of `run` and `attach` that only Mono has. */
#include "clients/cli/launch.h"
#include "protocol/mono_options.h"

OPTION(heapshot, "run attach", "heapshot", 0, OPTION_TEXT, "WHEN",
       "Mono: take heapshots, such as 5gc,500ms,exit");
OPTION(cover, "run", "cover", 0, OPTION_TEXT, "NAMES",
       "Mono: the assemblies that 'coverage' counts");
OPTION(callspec, "run attach", "callspec", 0, OPTION_TEXT, "SPEC",
       "Mono: the methods that 'calls' counts");

static int prepare(struct launch *launch, struct error *error)
{
    static const char *const keys[] = {"heapshot", "cover", "callspec"};
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < ARRAY_SIZE(keys); i++) {
        const char *value = json_text(launch->params, keys[i], NULL);
        rc = value ? mono_options_add(&launch->settings, keys[i], value, error) : 0;
    }
    return rc;
}

static const struct launch_step mono_step = {.prepare = prepare};
REGISTER(launch_steps, mono_step);
