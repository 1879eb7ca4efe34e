/* Has the symbolizer name a local session's new code locations, and injects the SYMBOL events. */
#ifndef DAEMON_SYMBOLS_NAMING_H
#define DAEMON_SYMBOLS_NAMING_H

#include "daemon/sessions/session.h"
#include "daemon/symbols/symbolizer.h"

/* With the session's lock. Takes `fd`, the file of the module that has this key. */
void naming_add_file(struct session *session, uint64_t key, int fd);

/*
 * Without the lock. Takes `file`, which may be NULL, and returns the one that has the debug files
 * from the run's finder, if there are any. `is_urgent` is as for debug_finder_await.
 */
struct module_file *naming_await_debug_file(const struct session *session, struct module_file *file,
                                            bool is_urgent);

extern const struct feature naming_feature;

#endif
