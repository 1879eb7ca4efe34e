/* Puts a query to a TARGET, which is a file or else a session of the daemon. */
#ifndef CLIENTS_RPC_QUESTION_H
#define CLIENTS_RPC_QUESTION_H

#include "clients/symbols/late_names.h"

struct question {
    const char *connect;      /* as for client_open */
    struct late_names *names; /* optional */
    const char *method;
    const cJSON *params; /* with "target" */
};

/* The answer is JSON text, to free. The method "heapshot" needs a session of the daemon. */
int question_ask(const struct question *question, struct error *error, char **answer);

/* Whether `names`, which may be NULL, may add to the names that the daemon has for the target. */
bool question_needs_names(const char *connect, struct late_names *names, const char *target);

#endif
