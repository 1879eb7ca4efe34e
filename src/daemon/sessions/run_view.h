/* A run's profile as of now: its total, and the sessions that are not in that yet. */
#ifndef DAEMON_SESSIONS_RUN_VIEW_H
#define DAEMON_SESSIONS_RUN_VIEW_H

#include "daemon/sessions/session.h"
#include "decode/run/merge.h"

/* `member` is any session of the run. With the same `merge` each time, stacks and sites keep their
 * ids. */
int run_view(const struct session *member, struct merge *merge, struct error *error,
             struct profile **out);

#endif
