/* Decodes a whole file on a thread of its own, while the caller's thread takes the events. */
#ifndef DECODE_MLPD_RELAY_H
#define DECODE_MLPD_RELAY_H

#include "decode/mlpd/mlpd.h"

/* Of the request, only `progress` is used. `facts` is set unless this fails. */
int relay_read(const struct input *input, const struct input_request *request,
               struct recipient recipient, struct error *error, struct mlpd_facts *facts);

#endif
