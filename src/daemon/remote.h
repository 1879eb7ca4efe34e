/* The source of a session that a forwarder sends over TCP. */
#ifndef DAEMON_REMOTE_H
#define DAEMON_REMOTE_H

#include "daemon/daemon.h"

/* Returns when the session has finished. Borrows `fd`. */
void remote_serve(struct daemon *daemon, int fd);

#endif
