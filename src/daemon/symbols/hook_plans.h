/* Answers agents that ask how to hook an allocator inside their programs. */
#ifndef DAEMON_SYMBOLS_HOOK_PLANS_H
#define DAEMON_SYMBOLS_HOOK_PLANS_H

#include "daemon/sessions/session.h"

/* With the session's lock. Takes the socket of a FRAME_PLAN, and answers on it later. */
void hook_plans_answer(struct session *session, int socket);

extern const struct service hook_plans_service;

#endif
