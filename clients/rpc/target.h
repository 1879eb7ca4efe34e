/* A TARGET, which is a file or else a session of the daemon. */
#ifndef CLIENTS_RPC_TARGET_H
#define CLIENTS_RPC_TARGET_H

#include "decode/stream/input.h"
#include "protocol/json.h"

#include <limits.h>

struct target_file {
    char path[PATH_MAX];
    struct input input;
    struct input_request request; /* from FILE#ID and from the parameter "time" */
};

/* Returns 1 and opens it if `target` names a file, 0 if it does not or is NULL, or an error. */
int target_open_file(const char *target, const cJSON *params, struct error *error,
                     struct target_file *out);
/* Adds what `ps` says of the file. */
int target_list_file(const struct target_file *file, struct error *error, cJSON *out);

/* Unless `rc` is an error, prints `result` as the answer. Deletes it in any case. */
int target_give_answer(int rc, cJSON *result, struct error *error, char **answer);

/* Refuses a file. `connect` is as for client_open. The answer is JSON text, to free. */
int target_ask_daemon(const char *connect, const char *method, const cJSON *params,
                      struct error *error, char **answer);

#endif
