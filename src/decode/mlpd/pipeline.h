/* Reads a whole file in two stages that run side by side: decoding, and delivery of the events. */
#ifndef DECODE_MLPD_PIPELINE_H
#define DECODE_MLPD_PIPELINE_H

#include "decode/mlpd/mlpd.h"

/*
 * Of the request, only `progress` and `workers` are used. The consumer is called by one thread at a
 * time, which need not be the caller's. `facts` is set unless this fails.
 */
int pipeline_read(const struct input *input, const struct input_request *request,
                  struct mlpd_consumer consumer, struct error *error, struct mlpd_facts *facts);

#endif
