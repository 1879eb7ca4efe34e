/* What reading only a range of time does to a profile, whatever the file's format. */
#ifndef DECODE_STREAM_RANGE_H
#define DECODE_STREAM_RANGE_H

#include "decode/stream/input.h"

/* Notes the request's range, and takes out what it makes untrue. Due before profile_settle. */
void range_apply(const struct input_request *request, struct profile *profile);

#endif
