/* Puts a run's questions to its sessions: see protocol/answers.h. */
#ifndef DAEMON_SESSIONS_ANSWERS_H
#define DAEMON_SESSIONS_ANSWERS_H

#include "daemon/sessions/session.h"

/* Does nothing a second time. With the session's lock, which it lets go meanwhile. */
void answers_write(struct session *session);

#endif
