/* Keeps a command's output files off its inputs, off each other, and off recordings. */
#ifndef CLIENTS_CLI_OUTPUTS_H
#define CLIENTS_CLI_OUTPUTS_H

#include "clients/cli/command.h"

/* For every option that names an output. Called before the command does anything. */
int outputs_check(const struct command *command, const struct invocation *call,
                  struct error *error);

/* For an output that is no recording: it may replace none. `option` is for the message. */
int outputs_spare_recording(const char *option, const char *path, struct error *error);

#endif
