/* Who holds the locks of another process's dynamic loader. */
#ifndef CLIENTS_ATTACH_LOADER_LOCKS_H
#define CLIENTS_ATTACH_LOADER_LOCKS_H

#include "clients/attach/host.h"

bool loader_locks_are_held(const struct host *host);
/* For a stopped thread. */
bool loader_locks_held_by(const struct host *host, pid_t tid);
/* Whether the stopped thread waits for one while it holds none, and so has done nothing yet. */
bool loader_locks_only_awaited_by(const struct host *host, const struct tracee *tracee);

/*
 * Returns once each lock that is held has been seen to change hands. A holder that stays may be
 * waiting for the very thread that we would borrow.
 */
int loader_locks_await_turnover(const struct host *host, uint64_t deadline_ns, struct error *error);

#endif
