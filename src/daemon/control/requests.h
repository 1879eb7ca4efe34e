/* The JSON-RPC protocol: one request, or one batch of them, on each line. */
#ifndef DAEMON_CONTROL_REQUESTS_H
#define DAEMON_CONTROL_REQUESTS_H

#include "daemon/control/connection.h"

/* A connection's `serve`. Answers one line, or sends an update that is due. */
bool requests_serve(struct connection *connection, struct interest *next);

#endif
