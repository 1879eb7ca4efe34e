/* Reads a file as one run, or as one of its sessions. */
#ifndef DECODE_RUN_LOAD_H
#define DECODE_RUN_LOAD_H

#include "decode/stream/input.h"

/* As load_profile, and also takes a request with `is_run`. */
int load_target(const struct input *input, const struct input_request *request, struct error *error,
                struct profile **out);

#endif
