#ifndef DAEMON_CONTROL_TARGETS_H
#define DAEMON_CONTROL_TARGETS_H

#include "daemon/sessions/sessions.h"

/* sessions_select for an answer: it has every process that began before the question. */
struct array targets_select(struct daemon *daemon, uid_t viewer, session_filter *filter,
                            const void *argument);

/*
 * Finds a session by id, pid or program name; with NULL, the newest run's or attach's process.
 * The caller releases it.
 */
int targets_find(struct daemon *daemon, uid_t viewer, const char *target, struct error *error,
                 struct session **out);

#endif
