#ifndef DAEMON_TARGETS_H
#define DAEMON_TARGETS_H

#include "daemon/session.h"

/*
 * Finds a session by id, pid or program name; with NULL, the newest run's or attach's process.
 * The caller releases it.
 */
int targets_find(struct daemon *daemon, uid_t viewer, const char *target, struct error *error,
                 struct session **out);

#endif
