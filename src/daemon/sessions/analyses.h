/* Analyses each session's heapshots in a task of their own, so that it goes on meanwhile. */
#ifndef DAEMON_SESSIONS_ANALYSES_H
#define DAEMON_SESSIONS_ANALYSES_H

#include "daemon/sessions/session.h"
#include "decode/profile/memory/heapshots.h"

/* All are called with the lock, and may let it go for a while. */

/* Settles the session, except for its heapshots. For the tasks that work on those. */
void analyses_await_names(struct session *session);
/*
 * Whether settling waits for work on the heapshot, which may be NULL. While a session runs, a large
 * heapshot has no results until they are ready, and questions are answered at once.
 */
bool analyses_is_awaited(const struct session *session, const struct heapshot_row *shot);
void analyses_settle(struct session *session);
/* Returns once the heapshot is as complete as it will be. */
void analyses_await(struct session *session, uint64_t heapshot);

extern const struct feature analyses_feature;

#endif
