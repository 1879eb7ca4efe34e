/*
 * A run as a target. Its sessions point to its total, which holds the sum of those that have
 * finished, so that they can be evicted. A total lasts for as long as any of its sessions does.
 *
 * A total's lock is taken before any session's.
 */
#ifndef DAEMON_SESSIONS_TOTALS_H
#define DAEMON_SESSIONS_TOTALS_H

#include "daemon/sessions/session.h"

/* For a new session, if it is of a run. `next_id` numbers a run that is new. */
bool totals_join(struct session *session, uint64_t (*next_id)(struct daemon *daemon));
/* For a session from the store, which has its `run_id`. */
bool totals_join_stored(struct session *session);
/* For a run's file, after the sessions. False if none of them is of that run. */
bool totals_add_stored(struct daemon *daemon, uint64_t run_id, const char *opening, uint64_t bytes);

/* A session that has joined calls these, each once at most, and without its lock but for the last.
 */
void totals_add_finished(struct session *session, const struct profile *profile);
void totals_note_done(struct session *session);
void totals_note_unlisted(struct session *session);
void totals_leave(struct session *session);

/* Saves the totals that have changed. */
void totals_save_all(struct daemon *daemon);

/* The functions below name a run by any of its sessions. */

/* The run's listed sessions, as from sessions_select. */
struct array totals_sessions(const struct session *member);
/* Evicted ones too. */
uint64_t totals_session_count(const struct session *member);
/* Whether a process other than the first has been part of it. */
bool totals_have_descendants(const struct session *member);
uint64_t totals_next_heapshot(const struct session *member);
/* Also takes the sessions that it includes out of `sessions`. `*sum` stays NULL if there is none.
 */
int totals_copy_sum(const struct session *member, struct array *sessions, struct error *error,
                    struct profile **sum);

struct switched {
    uint32_t on, off;
};

/* An ENABLED command to the whole run holds for its later sessions too. */
void totals_note_switch(const struct session *member, const struct event *command);
struct switched totals_switched(const struct session *member);

extern const struct service totals_service;

#endif
