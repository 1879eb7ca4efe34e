/* What `run` and `attach` share: the agent's settings, the run at the daemon, and its summary. */
#ifndef CLIENTS_CLI_LAUNCH_H
#define CLIENTS_CLI_LAUNCH_H

#include "clients/cli/launch_options.h"
#include "clients/rpc/client.h"
#include "protocol/settings.h"

/* Why a program has no session, when nothing more is known. It is worded to follow "it". */
#define LAUNCH_UNKNOWN_CAUSE "ended before the agent had started, or did not load it"

struct launch {
    const struct launch_options *options;
    cJSON *request; /* the parameters of run.begin */
    bool is_gated;  /* the run fails if its figures cannot be had */
    struct client client;
    struct settings settings;
    char agent[PATH_MAX];
    int hello_socket, daemon_end;
    int page;           /* see protocol/run_page.h */
    int answers;        /* the file that the daemon fills with them, if there are questions */
    int program_output; /* the file that takes it while the dashboard is open, or -1 */
    pid_t pid;
    /* Once `run` has reaped it: the highest RSS of it and of the descendants that were waited for.
     */
    uint64_t waited_rss_bytes;
    int locked_recording; /* the lock lasts until this process closes the file */
    int finder_tie;       /* see clients/symbols/finder.h */
    FILE *out;            /* for the summary; standard error at first */
    cJSON *outcome;       /* the answer to run.end */
};

/* What a feature adds to a run. Any may be NULL. */
struct launch_step {
    /* Before anything starts: checks options, and may change the settings and the request. */
    int (*prepare)(struct launch *launch, struct error *error);
    /* In the child of `run`, just before exec. */
    void (*in_child)(const struct launch *launch);
    /* While the program of `run` is running. It must leave the child to be reaped. */
    void (*meanwhile)(struct launch *launch);
    /* After the summary. Returns 0, an exit status for a run whose program succeeded, or an error.
     */
    int (*judge)(struct launch *launch, struct error *error);
};

extern const struct launch_step cpu_step, leaks_step, max_peak_step, max_rss_step, mono_step,
    service_step, summary_step, suppressions_step, triggers_step, top_step;
/* All of those in the order in which they run, ended by NULL. */
extern const struct launch_step *const launch_steps[];

/* Borrows and checks the options, and reaches the daemon. launch_deinit is due even if this fails.
 */
int launch_init(struct launch *launch, const struct launch_options *options, bool attaches,
                struct error *error);
void launch_deinit(struct launch *launch);

/* Tells the daemon of the run, and opens its recording. Agents can then use `hello_socket`. */
int launch_begin(struct launch *launch, pid_t pid, struct error *error);
/* Returns once the daemon has the run's events. `params` has "status" if the process has ended. */
int launch_end(struct launch *launch, const cJSON *params, struct error *error);
/* Writes what -q and --summary ask for, asks the steps' `judge`, and returns an exit status. */
int launch_conclude(struct launch *launch);

#endif
