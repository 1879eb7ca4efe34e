/*
 * A forwarder's connection for one session. Agents reach a daemon on TCP through a forwarder on
 * their own machine, which merges and names their events, and so they need no thread of ours.
 */
#ifndef DAEMON_SOURCES_UPSTREAM_H
#define DAEMON_SOURCES_UPSTREAM_H

#include "daemon/sessions/session.h"

/* With the session's lock. Begins to take commands from the daemon there. */
void upstream_start(struct upstream *upstream);

extern const struct feature upstream_feature;
extern const struct service forwarder_service;

#endif
