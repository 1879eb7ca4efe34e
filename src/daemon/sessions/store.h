/* Sessions on disk, one file each, within a quota. In a forwarder, these functions do nothing. */
#ifndef DAEMON_SESSIONS_STORE_H
#define DAEMON_SESSIONS_STORE_H

#include "daemon/sessions/session.h"

#define STORE_LOST_WARNING "the daemon stopped while the process ran; later events are missing"

/* Saves a finished session and frees its profile. If it cannot be saved, it stays in memory. */
void store_put_away(struct session *session);
int store_load(const struct session *session, struct error *error, struct profile **out);
void store_delete(const struct session *session);

/* For a run's total. The first returns the bytes that the file takes, or 0 if it has failed. */
uint64_t store_save_run(struct daemon *daemon, uint64_t id, const char *opening,
                        const struct profile *sum);
int store_load_run(struct daemon *daemon, uint64_t id, struct error *error, struct profile **out);
void store_delete_run(struct daemon *daemon, uint64_t id);

void store_describe(struct daemon *daemon, cJSON *out);

extern const struct service store_service;

#endif
