/*
 * Until the agent has been loaded, a stop makes a timed wait start afresh. So the true start is
 * noted here, and the thread gets it back as soon as the agent can finish its call.
 */
#ifndef CLIENTS_ATTACH_RESTARTS_H
#define CLIENTS_ATTACH_RESTARTS_H

#include "clients/attach/host.h"

struct restart {
    pid_t tid; /* 0 if no wait was restarted */
    struct sleep sleep;
    uint64_t due_ns; /* if the thread is not asleep again by then, its wait has ended */
    bool is_unsafe;  /* it cannot be borrowed in this wait */
};

/* Readies a tracee for tracee_seize. Returns the note on its wait, or NULL. */
const struct restart *restarts_observe(const struct host *host, pid_t tid, struct tracee *out);
/* For a thread that is about to be released. */
struct restart restart_of(const struct tracee *tracee);
void restarts_add(struct host *host, struct restart restart);
/* Does nothing while there is no agent. */
void restarts_undo(const struct host *host);

#endif
