#ifndef DAEMON_CONTROL_TOKEN_H
#define DAEMON_CONTROL_TOKEN_H

#include "daemon/daemon.h"

/* Sets the daemon's token from TAPLINE_TOKEN or its file, which is made if there is neither. */
int token_prepare(struct daemon *daemon, struct error *error);

#endif
