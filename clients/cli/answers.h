/* Questions for every session of a run, also for those that the store evicts before it ends. */
#ifndef CLIENTS_CLI_ANSWERS_H
#define CLIENTS_CLI_ANSWERS_H

#include "clients/cli/launch.h"

/* Before the run begins. `name` must outlive it, and `params` is taken. */
void answers_ask(struct launch *launch, const char *name, const char *method, cJSON *params);

/* After it has ended: visits the JSON text of each answer, oldest session first. */
int answers_each(const struct launch *launch, const char *name,
                 void (*visit)(const char *answer, void *context), void *context,
                 struct error *error);

#endif
