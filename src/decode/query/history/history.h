/* The answer to --track and --find: the lives of some objects, from a file. */
#ifndef DECODE_QUERY_HISTORY_HISTORY_H
#define DECODE_QUERY_HISTORY_HISTORY_H

#include "decode/stream/input.h"
#include "protocol/json.h"

/*
 * `params` has "track" and "find", each an array of texts, and those that all queries share. Adds
 * "session" and "history" to `out`. Reads the file twice, and sets the request's observer itself.
 */
int history_answer(const struct input *input, struct input_request request, const cJSON *params,
                   struct error *error, cJSON *out);

#endif
