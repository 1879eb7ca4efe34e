/*
 * Tells agents that the daemon has gone, even if it is killed. Each session's `presence` is a
 * robust futex that the loop's thread holds, so the kernel marks it as that thread ends.
 */
#ifndef DAEMON_SOURCES_PRESENCE_H
#define DAEMON_SOURCES_PRESENCE_H

#include "daemon/daemon.h"

struct presence;

/* For an agent's shared memory. With NULL, the agent goes on watching its socket instead. */
struct presence *presence_claim(int memfd);
/* Accepts NULL. */
void presence_release(struct presence *presence);

extern const struct service presence_service;

#endif
