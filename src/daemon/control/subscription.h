/* The method `subscribe`: answers that come again and again, between a client's requests. */
#ifndef DAEMON_CONTROL_SUBSCRIPTION_H
#define DAEMON_CONTROL_SUBSCRIPTION_H

#include "daemon/control/connection.h"

/* Sends updates until a request comes or none is due any more. False if the client has gone. */
bool subscription_serve(struct connection *connection);
/* Both do nothing for a connection that has no subscription. */
void subscription_end(struct connection *connection);

#endif
