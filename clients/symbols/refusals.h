/* Tells the user which files of --symbols were of no use, and why. */
#ifndef CLIENTS_SYMBOLS_REFUSALS_H
#define CLIENTS_SYMBOLS_REFUSALS_H

#include "clients/symbols/search.h"

typedef void refusals_printer(const char *format, ...) PRINTF(1, 2);

/*
 * Once the search has met all modules. A file in a folder is named only if it is called like a
 * module for which nothing was found.
 */
void refusals_tell(struct debug_search *search, refusals_printer *print);

#endif
