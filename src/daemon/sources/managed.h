/* Commands for a Mono process, whose agent has a thread that must carry them out. */
#ifndef DAEMON_SOURCES_MANAGED_H
#define DAEMON_SOURCES_MANAGED_H

#include "daemon/sessions/session.h"

extern const struct feature managed_feature;

#endif
