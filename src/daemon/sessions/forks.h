/* What a parent held at each fork, kept until the child's session comes for it. */
#ifndef DAEMON_SESSIONS_FORKS_H
#define DAEMON_SESSIONS_FORKS_H

#include "daemon/sessions/session.h"

/* Call it without any lock. NULL if the fork was not seen. */
struct profile *forks_claim(const struct session *child);

extern const struct feature forks_feature;
extern const struct service forks_service;

#endif
