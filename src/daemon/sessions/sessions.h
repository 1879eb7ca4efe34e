/* The table of sessions, oldest first. Its lock is taken after any session's, never before. */
#ifndef DAEMON_SESSIONS_SESSIONS_H
#define DAEMON_SESSIONS_SESSIONS_H

#include "daemon/sessions/session.h"

enum { SESSIONS_MAX_RUNNING = 4096, SESSIONS_KEPT_FOR_OWNER = 1024 };

/* Gives a new session its id and a place. Its source must then call session_begin. */
int sessions_add(struct session *session, const struct event *process, struct error *error);
/* For a finished session from the store. Ids must come in order. */
bool sessions_add_stored(struct session *session, uint64_t stored_bytes);
/* Takes it off the list and out of the store. */
void sessions_remove(struct session *session);

struct allowance {
    size_t sessions;
    uint64_t stored_bytes;
};

/* Brings each user within the allowance, by removing what is the least likely to be missed. */
void sessions_evict(struct daemon *daemon, struct allowance allowance);

/* A session reports these, in this order. The summary is taken. */
void sessions_note_end(struct session *session, enum session_state state, uint64_t started_unix_ms,
                       uint64_t duration_ns);
void sessions_note_summary(struct session *session, char *summary);
void sessions_note_done(struct session *session);
void sessions_note_stored(struct session *session, uint64_t bytes);
/* The file of a run's total counts against the quota too. */
void sessions_note_run_stored(struct daemon *daemon, uid_t user, uint64_t old_bytes,
                              uint64_t bytes);

struct session_counts {
    size_t listed, running;
    uint64_t stored_bytes;
};

struct session_counts sessions_count(struct daemon *daemon);

/* Called with the table's lock, so it may read the listing. */
typedef bool session_filter(const struct session *session, const void *argument);
/* An array of retained `struct session *`, for sessions_release. A NULL filter takes all. */
struct array sessions_select(struct daemon *daemon, uid_t viewer, session_filter *filter,
                             const void *argument);
/* The same among those that have not finished, however many others there are. */
struct array sessions_select_active(struct daemon *daemon, uid_t viewer, session_filter *filter,
                                    const void *argument);
void sessions_release(struct array *selected);
bool sessions_is_running(const struct session *session, const void *unused);

extern const struct service sessions_service;

#endif
