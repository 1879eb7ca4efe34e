/*
 * `run` inherits the program's descriptors too. While it keeps them, a reader sees no end of file
 * and a lock stays held, although the program has closed its own.
 */
#ifndef CLIENTS_CLI_INHERITED_H
#define CLIENTS_CLI_INHERITED_H

#include "clients/cli/launch_options.h"

#include <sys/types.h>

/* Once the program has its copies. Keeps standard error, and what the options of `run` need. */
void inherited_release(const struct launch_options *options);
/* Returns when the program has ended or closed its standard error, and then lets ours go too. */
void inherited_follow_errors(pid_t program);

#endif
