/* A TARGET's whole profile, for work that the client does itself. */
#ifndef CLIENTS_RPC_FETCH_H
#define CLIENTS_RPC_FETCH_H

#include "clients/symbols/late_names.h"

/* From a file or the daemon; `names` and `target` may be NULL. The profile is settled. */
int fetch_profile(const char *connect, struct late_names *names, const char *target,
                  const cJSON *params, struct error *error, struct profile **out);
/* The same, only from the daemon. */
int fetch_session(const char *connect, struct late_names *names, const char *target,
                  const cJSON *params, struct error *error, struct profile **out);

#endif
