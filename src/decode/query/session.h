/* The SESSION object of the JSON output. */
#ifndef DECODE_QUERY_SESSION_H
#define DECODE_QUERY_SESSION_H

#include "decode/profile/profile.h"
#include "protocol/json.h"

void session_describe(const struct profile *profile, cJSON *out);

/* Adds an id such as "s3". */
void session_add_id(cJSON *object, const char *key, uint64_t id);
/* Reads one; 0 if `text` is something else. */
uint64_t session_parse_id(const char *text);

#endif
