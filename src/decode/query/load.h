/* Makes a session of a file ready for queries. */
#ifndef DECODE_QUERY_LOAD_H
#define DECODE_QUERY_LOAD_H

#include "decode/stream/input.h"

/*
 * Reads the session and analyses its heapshots. Unless the request names workers, it uses all
 * processors. The profile takes no more events.
 */
int load_profile(const struct input *input, const struct input_request *request,
                 struct error *error, struct profile **out);

/* Calls the request's namer, if it has one. It is due before the heapshots are analysed. */
void load_add_names(const struct input_request *request, struct profile *profile);

#endif
