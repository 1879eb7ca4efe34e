/* Whether a process's seccomp filters would let it live with the agent in it. */
#ifndef CLIENTS_ATTACH_SECCOMP_H
#define CLIENTS_ATTACH_SECCOMP_H

#include "clients/attach/host.h"

/* Stops a thread for a moment to read its filters. */
int seccomp_check(struct host *host, struct error *error);

#endif
