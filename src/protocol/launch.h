/* Reaching a local daemon, which is started if it is not there. Does not allocate. */
#ifndef PROTOCOL_LAUNCH_H
#define PROTOCOL_LAUNCH_H

#include "protocol/address.h"

/* A daemon started with --detach writes why it failed to this descriptor, or just closes it. */
enum { LAUNCH_STATUS_FD = 3 };

/*
 * Connects to `address`, after starting `daemon_path` if nothing listens there. With `upstream`,
 * what is started is a forwarder to it. Returns the socket or a negative errno. `patience_ms`
 * bounds each wait, unless it is -1. -EAGAIN means that none could be started.
 */
int launch_connect(const struct address *address, const char *daemon_path,
                   const struct address *upstream, int patience_ms, struct error *error);

#endif
