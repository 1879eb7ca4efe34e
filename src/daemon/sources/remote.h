/* The source of a session that a forwarder sends over TCP. */
#ifndef DAEMON_SOURCES_REMOTE_H
#define DAEMON_SOURCES_REMOTE_H

#include "daemon/sessions/session.h"

/* Opens the session and tells the forwarder its id. Borrows `fd`, and the reactor that reads it. */
int remote_open(struct daemon *daemon, int fd, struct reactor *reactor, const struct event *process,
                struct error *error, struct remote **out);
/* Takes in some of what has come. False once the session has finished and `remote` is freed. */
bool remote_receive(struct remote *remote);

#endif
