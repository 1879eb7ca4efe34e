/* Follows the title that a process shows by writing over its arguments, as servers do. */
#ifndef DAEMON_INSPECT_TITLES_H
#define DAEMON_INSPECT_TITLES_H

#include "daemon/sessions/session.h"

extern const struct feature titles_feature;

/* Without the lock. Reads the title on this thread, ahead of whoever next takes the lock. */
void titles_refresh(struct session *session);

#endif
