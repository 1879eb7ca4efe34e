/* --symbols and DEBUGINFOD_URLS for `run` and `attach`. */
#ifndef CLIENTS_CLI_RUN_SYMBOLS_H
#define CLIENTS_CLI_RUN_SYMBOLS_H

#include "clients/cli/launch.h"

/* Gives the run, which has just begun, a finder. */
int run_symbols_begin(struct launch *launch, struct error *error);
/* Takes the run's modules from the outcome of run.end, to tell which files fit none. */
void run_symbols_end(struct launch *launch);

#endif
