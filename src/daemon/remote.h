/* The source of a session that a forwarder sends over TCP. */
#ifndef DAEMON_REMOTE_H
#define DAEMON_REMOTE_H

#include "daemon/connection.h"

/* Returns when the session has finished. */
void remote_serve(struct connection *connection);

#endif
