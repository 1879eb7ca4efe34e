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
/* Adds to the list, which may be NULL, and returns whether the figures are whole. */
bool session_add_warnings(const struct profile *profile, cJSON *list);
/* The arguments are as in END. */
void session_add_state(cJSON *out, uint64_t state, uint64_t exit_code, uint64_t signal);

/* The same two for a run's id, such as "r3". 0 stands for none. */
void session_add_run_id(cJSON *object, const char *key, uint64_t id);
uint64_t session_parse_run_id(const char *text);

struct session_name {
    char text[24];
};

/* The id of the session, or of the run, that the profile is of. */
struct session_name session_name(const struct profile *profile);

/* The child of a fork that went straight on to exec is not worth a line in any list. */
bool session_was_only_passing(const struct profile *profile);

#endif
