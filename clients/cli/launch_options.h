/* The options of `run` and `attach`. */
#ifndef CLIENTS_CLI_LAUNCH_OPTIONS_H
#define CLIENTS_CLI_LAUNCH_OPTIONS_H

#include "clients/cli/command.h"

#define LAUNCH_NOT_GIVEN JSON_UNKNOWN

/* An option that was not given is NULL, false or LAUNCH_NOT_GIVEN. The texts are borrowed. */
struct launch_options {
    const char *connect;
    struct debug_search *search; /* never NULL */

    /* What to record. */
    const char *enable;
    bool paused, no_children, wall;
    uint64_t sample_bytes, cpu_hz;
    uint64_t max_stall_ms, max_stall_ppm;
    uint64_t heapshot_every_ns, heapshot_at_rss_bytes;
    const char *mono_heapshot, *mono_cover, *mono_callspec;
    uint64_t duration_ns;
    bool trusts_seccomp;

    /* The recording. */
    const char *output;
    uint64_t max_size_bytes;
    bool force;

    /* What to show and to judge. */
    bool quiet, as_json, top, leaks;
    const char *summary;
    uint64_t max_peak_bytes, max_rss_bytes;
    const cJSON *fail_on_leak, *suppressions; /* lists of globs and of paths */
};

struct launch_options launch_options_read(const struct invocation *call);

static inline bool launch_is_given(uint64_t number)
{
    return number != LAUNCH_NOT_GIVEN;
}

static inline uint64_t launch_number_or(uint64_t number, uint64_t absent)
{
    return launch_is_given(number) ? number : absent;
}

#endif
