/* Questions about a module's symbols, for a thread that can wait for the answer. */
#ifndef DAEMON_INSPECT_SCAN_LOOKUPS_H
#define DAEMON_INSPECT_SCAN_LOOKUPS_H

#include "daemon/sessions/session.h"
#include "daemon/symbols/symbolizer.h"
#include "decode/profile/stacks.h"

/* With the lock, if the profile is the session's own. As symbolizer_open. */
struct module_file *lookups_open(const struct session *session, const struct profile *profile,
                                 const struct module_row *module);
/* Without the lock. Closes the file, which may be NULL. The caller frees the answer's bytes. */
struct symbol_answer lookups_ask(const struct session *session, struct module_file *file,
                                 struct symbol_query query);

#endif
