/* What a TARGET names in the daemon: one session, or a whole run. */
#ifndef DAEMON_CONTROL_TARGETS_H
#define DAEMON_CONTROL_TARGETS_H

#include "daemon/sessions/sessions.h"
#include "decode/query/session.h"
#include "decode/run/merge.h"

/* All zeros is none. */
struct target {
    struct session *session; /* for a run, that of its first process if it is still listed */
    bool is_run;
    bool is_default;     /* nobody named it, so a method that needs a session may take `session` */
    struct merge *merge; /* keeps a run's ids the same from one snapshot to the next */
};

/* sessions_select for an answer: it has every process that began before the question. */
struct array targets_select(struct daemon *daemon, uid_t viewer, session_filter *filter,
                            const void *argument);

/*
 * Finds a run by id, or a session by id, pid or program name. NULL means the newest run, or its
 * session if it has only one process.
 */
int targets_find(struct daemon *daemon, uid_t viewer, const char *text, struct error *error,
                 struct target *out);
/* Whether the run of this first process has more to show than its session. */
bool targets_show_run(const struct session *root);
void target_release(struct target *target);

bool target_equals(const struct target *a, const struct target *b);
/* Its id, for messages. */
struct session_name target_name(const struct target *target);
/* As session_snapshot. */
int target_snapshot(struct target *target, struct error *error, struct profile **out);
/* For sessions_release: the one session, or those of the run that are running. */
struct array target_sessions(const struct target *target);
/* Has each running session of a run obey an ENABLED command. */
int target_switch_classes(const struct target *run, const struct event *command,
                          struct error *error);
/* The SESSION object as of now. NULL if that cannot be had. */
cJSON *target_summary(struct target *target);
/* The error for a command to a target that has ended. */
int target_refuse_ended(const struct target *target, struct error *error);

#endif
