/* Names the locations in a session's generated code from its perf map: see protocol/kinds/jit.h. */
#ifndef DAEMON_SYMBOLS_JIT_NAMING_H
#define DAEMON_SYMBOLS_JIT_NAMING_H

#include "daemon/sessions/session.h"

struct jit_naming;

/* These two need the session's lock. This one takes the descriptor of the process's /tmp. */
void jit_naming_add_folder(struct session *session, int fd);
/* NULL unless the agent has made room for blocked frames. Lasts until the features' `deinit`. */
struct jit_naming *jit_naming_for_blocked(struct session *session);

/* From a job. The location_key for what is at `address` now. Its name follows as an event. */
uint64_t jit_naming_blocked_frame(struct jit_naming *naming, uint64_t address);

extern const struct feature jit_naming_feature;

#endif
