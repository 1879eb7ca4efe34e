/* What the daemon needs of the parameters of `run.begin`. */
#ifndef DAEMON_SESSIONS_RUN_OPTIONS_H
#define DAEMON_SESSIONS_RUN_OPTIONS_H

#include "common/array.h"
#include "protocol/json.h"

#include <sys/types.h>

struct suppression_file {
    char *name, *text;
};

/* Durations and limits are 0 where they were not given. */
struct run_options {
    uint64_t key;
    pid_t pid; /* of the process that the user named, as the daemon sees it */
    bool is_gated;
    uint64_t max_rss_bytes;
    uint64_t duration_ns;
    uint64_t heapshot_period_ns, heapshot_rss_bytes;
    uint64_t max_recording_bytes; /* UINT64_MAX if there is no limit */
    struct array suppression_files;
    cJSON *questions; /* requests, to be answered for each session; or NULL */
};

/* False when out of memory; deinit is still due. */
bool run_options_init(struct run_options *options, const cJSON *params);
void run_options_deinit(struct run_options *options);

#endif
