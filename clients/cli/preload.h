/* A name for the agent's file that LD_PRELOAD can hold. */
#ifndef CLIENTS_CLI_PRELOAD_H
#define CLIENTS_CLI_PRELOAD_H

#include "common/error.h"

#include <limits.h>

/*
 * Leaves `agent` as it is, unless the loader would misread it. Then replaces it by a path through a
 * link, which stays for good: the program's descendants may need it long after `run` has ended.
 */
int preload_choose_path(char agent[PATH_MAX], struct error *error);

#endif
