/* The method `subscribe`: answers that come again and again, between a client's requests. */
#ifndef DAEMON_CONTROL_SUBSCRIPTION_H
#define DAEMON_CONTROL_SUBSCRIPTION_H

#include "daemon/control/connection.h"

/* When the next update is to be sent, or NO_DEADLINE. */
uint64_t subscription_due_ns(const struct connection *connection);
/* Sends one that is due. False if the client has gone. */
bool subscription_update(struct connection *connection);
/* Does nothing for a connection that has no subscription. */
void subscription_end(struct connection *connection);

#endif
