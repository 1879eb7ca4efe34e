/* Takes the hooks out of processes whose sessions the daemon has ended. */
#ifndef CLIENTS_ATTACH_DETACH_H
#define CLIENTS_ATTACH_DETACH_H

#include "common/error.h"
#include "protocol/json.h"

#include <sys/types.h>

/* Succeeds if the process has ended. */
int detach_process(pid_t pid, bool trusts_seccomp, struct error *error);
/*
 * The same for each in a list of sessions, such as "others" in the answer of the method `detach`.
 * It goes on after a failure, and gives the last.
 */
int detach_each(const cJSON *sessions, bool trusts_seccomp, struct error *error);

#endif
