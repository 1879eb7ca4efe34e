#include "agent/mono/heap/parallel.h"

#include "agent/core/stream/definitions.h"
#include "agent/mono/managed.h"
#include "agent/mono/startup.h"
#include "agent/mono/switches.h"
#include "common/strings.h"

#include <stdlib.h>

#define VARIABLE "MONO_GC_PARAMS"

static const struct choice {
    const char *parallel, *instead;
} choices[] = {
    {"minor=simple-par", "minor=simple"},
    {"major=marksweep-conc-par", "major=marksweep-conc"},
    {"mode=throughput", "mode=balanced"},
    {"mode=pause", "mode=balanced"},
};

static bool has_overruled; /* the runtime has read its parameters through us */

static bool is_chosen(const struct choice *choice)
{
    static char given[SWITCHES_MAX_TEXT];
    const char *variable = getenv(VARIABLE);
    snprintf(given, sizeof given, "%s", variable ? variable : "");
    switches_find("--gc-params", given);
    return strstr(given, choice->parallel);
}

static void warn_of_change(const struct choice *choice)
{
    MANAGED_VISIT();
    definitions_warn(false, 0,
                     "Mono runs with %s in place of %s, because its parallel collector crashes "
                     "when a profiler follows objects",
                     choice->instead, choice->parallel);
}

/* The variable is read after --gc-params, and the last word on each matter counts. */
static char *overrule(char *value)
{
    has_overruled = true;
    static char changed[4096];
    for (const struct choice *choice = choices; choice < choices + ARRAY_SIZE(choices); choice++) {
        if (!is_chosen(choice))
            continue;
        if (!*changed && value)
            STRING_APPEND(changed, "", "%.3900s", value);
        STRING_APPEND(changed, ",", "%s", choice->instead);
        warn_of_change(choice);
    }
    return *changed ? changed : value;
}

bool parallel_prevent(bool late)
{
    if (has_overruled || (!late && startup_await(VARIABLE, overrule)))
        return true;
    for (const struct choice *choice = choices; choice < choices + ARRAY_SIZE(choices); choice++) {
        if (is_chosen(choice)) {
            definitions_warn(false, 0,
                             "objects are not followed when they move, because that crashes the "
                             "parallel collector of %s; start the program with 'tapline run'",
                             choice->parallel);
            return false;
        }
    }
    return true;
}
