/* Gets the agent into the host, and has it join a run or leave. */
#ifndef CLIENTS_ATTACH_INJECT_H
#define CLIENTS_ATTACH_INJECT_H

#include "clients/attach/copies.h"

/* `agent` is the library's path. The agent says hello through `hello_socket` before this returns.
 */
int inject_join(struct host *host, const char *agent, const struct settings *settings,
                int hello_socket, struct error *error, struct copies *out);
/* Takes the hooks out, once the daemon has ended the session. The library stays, idle. */
int inject_leave(struct host *host, struct error *error);

#endif
