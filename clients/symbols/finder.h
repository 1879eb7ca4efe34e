/*
 * The process that finds debug files for the daemon during a run. It has the rights, the folders
 * and the environment of the user's command, which the daemon may lack. It lasts as long as the
 * run, which may be longer than the command.
 */
#ifndef CLIENTS_SYMBOLS_FINDER_H
#define CLIENTS_SYMBOLS_FINDER_H

#include "clients/symbols/search.h"

/*
 * Forks, so the caller must have one thread. Returns the socket for the daemon, or an error. The
 * finder lets go of standard error when `*tie` is closed, as it is when the caller exits.
 */
int finder_start(struct debug_search *search, struct error *error, int *tie);

#endif
