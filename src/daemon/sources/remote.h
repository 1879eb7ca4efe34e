/* The source of a session that a forwarder sends over TCP. */
#ifndef DAEMON_SOURCES_REMOTE_H
#define DAEMON_SOURCES_REMOTE_H

#include "daemon/control/connection.h"

/* Returns when the session has finished. */
void remote_serve(struct connection *connection);

#endif
