/* The options --track and --find of `report`. */
#ifndef CLIENTS_CLI_TRACK_H
#define CLIENTS_CLI_TRACK_H

#include "clients/symbols/late_names.h"
#include "common/error.h"
#include "protocol/json.h"

bool track_is_wanted(const cJSON *params);
/* Asks params["target"], which must be a file. The answer is JSON text, to free. */
int track_ask(const cJSON *params, struct late_names *names, struct error *error, char **answer);

#endif
