/* What the gates share. Each of those of `run` puts one question to every session of the run. */
#ifndef CLIENTS_CLI_GATE_H
#define CLIENTS_CLI_GATE_H

#include "clients/cli/launch.h"

/* For a step's `prepare`: the run then fails if its figures cannot be had. Takes `params`. */
void gate_prepare(struct launch *launch, const char *option, const char *method, cJSON *params);

/* Returns 0, EXIT_GATE or an error. */
typedef int gate_judge(const cJSON *answer, void *context, struct error *error);

struct gate {
    const char *option;
    const cJSON *globs; /* for the names of the processes that it is about; NULL for all */
    gate_judge *judge;
    void *context;
};

/* An empty glob matches all. */
bool gate_matches(const cJSON *glob, const cJSON *process);
/* A fault that was found counts before one that may have been missed. */
int gate_check(struct launch *launch, struct gate gate, struct error *error);

/* A size, which is an estimate if the session was sampled. */
struct gate_heap {
    uint64_t bytes;
    double variance;
};

struct gate_heap gate_heap(const cJSON *session, uint64_t bytes);
/* How much more than it seems the growth may be. 0 if neither is an estimate. */
uint64_t gate_margin(struct gate_heap before, struct gate_heap after);
/* An error if the growth may be more than `allowed`, given that margin. */
int gate_check_estimate(const char *option, struct gate_heap before, struct gate_heap after,
                        uint64_t allowed, struct error *error);

#endif
