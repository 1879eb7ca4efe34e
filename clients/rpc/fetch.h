/* A TARGET's whole profile, for work that the client does itself. */
#ifndef CLIENTS_RPC_FETCH_H
#define CLIENTS_RPC_FETCH_H

#include "common/error.h"
#include "decode/profile/profile.h"
#include "protocol/json.h"

/* From a file or the daemon; `target` may be NULL. The profile is settled, and is to destroy. */
int fetch_profile(const char *connect, const char *target, const cJSON *params, struct error *error,
                  struct profile **out);

#endif
