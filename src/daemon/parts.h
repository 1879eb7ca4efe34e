/* What a daemon is made of, in order. Both lists end with NULL. */
#ifndef DAEMON_PARTS_H
#define DAEMON_PARTS_H

#include "daemon/daemon.h"

extern const struct service *const daemon_services[];
extern const struct feature *const daemon_features[];

#endif
