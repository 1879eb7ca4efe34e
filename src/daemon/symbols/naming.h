/* Has the symbolizer name a local session's new code locations, and injects the SYMBOL events. */
#ifndef DAEMON_SYMBOLS_NAMING_H
#define DAEMON_SYMBOLS_NAMING_H

#include "daemon/sessions/session.h"

/* With the session's lock. Takes `fd`, the file of the module that has this key. */
void naming_add_file(struct session *session, uint64_t key, int fd);

extern const struct feature naming_feature;

#endif
