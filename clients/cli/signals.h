/* Passes the signals that `run` gets on to its program, as if `run` were not in between. */
#ifndef CLIENTS_CLI_SIGNALS_H
#define CLIENTS_CLI_SIGNALS_H

#include "protocol/run_page.h"

#include <stdbool.h>
#include <sys/types.h>

/*
 * `program` is a child, and must not be reaped before signals_stop_passing. If it makes a process
 * group of its own, that gets the terminal, unless `keeps_terminal`. `page` may be NULL.
 */
void signals_pass_to(pid_t program, struct run_page *page, bool keeps_terminal);
/* Gives each signal its earlier action back. Does nothing if none were being passed. */
void signals_stop_passing(void);
/* Ends as the program did, so that our parent sees what it would have. Else gives a shell's status.
 */
int signals_die_of(int number);

#endif
