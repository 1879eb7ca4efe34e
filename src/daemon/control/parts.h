/* The features and services of this folder whose files have no header of their own. */
#ifndef DAEMON_CONTROL_PARTS_H
#define DAEMON_CONTROL_PARTS_H

#include "daemon/sessions/session.h"

extern const struct feature detach_feature;
extern const struct service listeners_service;
extern const struct service readiness_service;

#endif
