/* Finds the threads that wait for a lock from before the attach, which no hook will see. */
#ifndef CLIENTS_ATTACH_WAITERS_H
#define CLIENTS_ATTACH_WAITERS_H

#include "clients/attach/host.h"

/* Before the hooks go in: the threads that wait for a pthread mutex or rwlock with an owner. */
struct array waiters_find(const struct host *host);
/* Once they are in. If some of those waits go on, sets the warning. */
bool waiters_remain(const struct host *host, struct array *waiters, struct error *warning);

#endif
