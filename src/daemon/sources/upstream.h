/*
 * A forwarder's connection for one session. Agents reach a daemon on TCP through a forwarder on
 * their own machine, which merges and names their events, and so they need no thread of ours.
 */
#ifndef DAEMON_SOURCES_UPSTREAM_H
#define DAEMON_SOURCES_UPSTREAM_H

#include "daemon/sessions/session.h"

/* Connects, and gives the session its upstream and the id that it has there. */
int upstream_open(struct session *session, const struct event *process, struct error *error);
void upstream_destroy(struct upstream *upstream);

/* With the session's lock. */
void upstream_start(struct upstream *upstream);
void upstream_write(struct upstream *upstream, const struct frame *frame, const void *payload);
/* Returns once the daemon there has all of the session. */
void upstream_finish(struct upstream *upstream);

#endif
