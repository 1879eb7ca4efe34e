/* Sends a profile's tables in their stored form, for a client to work on. */
#ifndef DAEMON_CONTROL_SNAPSHOT_H
#define DAEMON_CONTROL_SNAPSHOT_H

#include "daemon/control/connection.h"

/* Adds "bytes" to `result`, and sets the connection's `afterwards` to send that many. */
int snapshot_attach(struct connection *connection, const struct profile *profile,
                    struct error *error, cJSON *result);

#endif
