/* A forwarder's connection: the token, a hello, and then the events of one session. */
#ifndef DAEMON_CONTROL_FORWARDED_H
#define DAEMON_CONTROL_FORWARDED_H

#include "daemon/control/connection.h"

/* A connection's `serve`. It keeps to `token_due_ns` by itself. */
bool forwarded_serve(struct connection *connection, struct interest *next);

#endif
