/* Gets the agent into the host, and has it join a run or leave. */
#ifndef CLIENTS_ATTACH_INJECT_H
#define CLIENTS_ATTACH_INJECT_H

#include "clients/attach/copies.h"
#include "clients/cli/launch.h"

/* The agent says hello through the launch's socket before this returns. */
int inject_join(struct host *host, const struct launch *launch, struct error *error,
                struct copies *out);
/* Takes the hooks out, once the daemon has ended the session. The library stays, idle. */
int inject_leave(struct host *host, struct error *error);

#endif
