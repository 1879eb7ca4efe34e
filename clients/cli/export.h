#ifndef CLIENTS_CLI_EXPORT_H
#define CLIENTS_CLI_EXPORT_H

#include "common/error.h"
#include "protocol/json.h"

/* Does what `tapline export` does with these options and "target", but prints nothing. */
int export_file(const cJSON *params, struct error *error);

#endif
