#ifndef CLIENTS_CLI_SUPPRESSIONS_H
#define CLIENTS_CLI_SUPPRESSIONS_H

#include "protocol/json.h"

/* Says what was suppressed in an answer to `leaks`, if anything was. */
void suppressions_tell(const cJSON *answer);

#endif
