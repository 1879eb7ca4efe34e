/* Finds the process that the user means. */
#ifndef CLIENTS_ATTACH_NAMES_H
#define CLIENTS_ATTACH_NAMES_H

#include "common/error.h"

/* `text` is a pid or a program's name. Returns the pid, or a negative errno. */
int names_find_process(const char *text, struct error *error);

#endif
