/* The option --symbols, and what a command needs for it and for DEBUGINFOD_URLS. */
#ifndef CLIENTS_CLI_SYMBOLS_OPTION_H
#define CLIENTS_CLI_SYMBOLS_OPTION_H

#include "clients/cli/command.h"
#include "clients/symbols/late_names.h"

#define SYMBOLS_COMMANDS "run attach report heapshot top export diff why"

struct symbols_option {
    cJSON *paths;
    struct debug_search search;
    struct late_names names;
    char reader[PATH_MAX];
};

/* Moves the option out of the call's parameters, and sets its `search` and `names`. */
int symbols_option_open(struct symbols_option *option, const struct command *command,
                        struct invocation *call, struct error *error);
/* Due in any case. Tells what went wrong, and which files were refused. */
void symbols_option_close(struct symbols_option *option);

#endif
