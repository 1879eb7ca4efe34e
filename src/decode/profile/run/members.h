/*
 * What a profile has in addition when it is that of a whole run: see decode/run/merge.h. All of
 * this is empty in a session's profile.
 */
#ifndef DECODE_PROFILE_RUN_MEMBERS_H
#define DECODE_PROFILE_RUN_MEMBERS_H

#include "decode/profile/profile.h"

/* Each is UINT64_MAX where it was not measured. */
struct member_figures {
    uint64_t count, bytes, live_bytes, peak_bytes, rss_bytes, peak_rss_bytes, leaked_bytes;
};

/* One session of the run. */
struct member_row {
    uint64_t session, pid, ppid, flags;  /* the last as in PROCESS */
    uint64_t name, command;              /* labels */
    uint64_t state, exit_code, signal;   /* as in END */
    uint64_t start_unix_ns, end_unix_ns; /* UINT64_MAX while it runs */
    uint64_t is_complete;
    struct member_figures figures;
};

/* All the sessions of one name. Peaks are those of the highest, and the other figures are sums. */
struct program_row {
    uint64_t name; /* a text; 0 for the programs beyond those that are told apart */
    uint64_t session_count, running_count;
    uint64_t heaviest_session;
    struct member_figures figures;
};

/* What the heaps held from this time until that of the next step. */
struct step_row {
    uint64_t unix_ns;
    uint64_t own_bytes;       /* in blocks that each process had allocated itself */
    uint64_t parent_bytes;    /* the part of that in processes that have forked */
    uint64_t inherited_bytes; /* the most that one child had from its parent */
    uint64_t unshared_bytes;  /* all heaps together, as if no block were shared */
};

struct run_row {
    uint64_t session_count; /* 0 in a session's profile */
    uint64_t process_count, running_count;
    uint64_t start_unix_ns, end_unix_ns;
    uint64_t root_session;
    uint64_t least_peak_bytes; /* the run's true peak was no lower */
    uint64_t is_sum;
    uint64_t most_peak_bytes; /* nor higher; set in a view */
    uint64_t has_managed;
};

struct members {
    struct run_row run;
    struct array rows; /* those of a long run are only the ones that matter most */
    struct array programs;
    struct array steps; /* in the order of time */
};

extern const struct part members_part;

static inline struct members *members_of(const struct profile *profile)
{
    return profile_part(profile, &members_part);
}

static inline bool profile_is_run(const struct profile *profile)
{
    return members_of(profile)->run.session_count;
}

/* Whether it is a sum, and so lacks what only a single process has. */
static inline bool profile_is_merged(const struct profile *profile)
{
    return members_of(profile)->run.is_sum;
}

#endif
