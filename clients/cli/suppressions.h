#ifndef CLIENTS_CLI_SUPPRESSIONS_H
#define CLIENTS_CLI_SUPPRESSIONS_H

#include "common/error.h"
#include "protocol/json.h"

/* Adds the patterns of a file in LeakSanitizer's format to the array. */
int suppressions_read(const char *path, struct error *error, cJSON *patterns);

#endif
