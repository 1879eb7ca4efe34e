/* Has one process join the run of an attach. */
#ifndef CLIENTS_ATTACH_JOIN_H
#define CLIENTS_ATTACH_JOIN_H

#include "clients/attach/host.h"
#include "clients/cli/launch.h"

/*
 * After host_open, seccomp_check and launch_begin. Adds the process's warnings to `findings`, the
 * list of that name in the parameters of run.end.
 */
int join_run(struct host *host, const struct launch *launch, struct error *error, cJSON *findings);

#endif
