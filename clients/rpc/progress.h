#ifndef CLIENTS_RPC_PROGRESS_H
#define CLIENTS_RPC_PROGRESS_H

#include <stdint.h>

/*
 * For input_request.progress. Draws a bar once a read has taken a while, if standard error is our
 * terminal, and wipes it when all is read. The context is not used.
 */
void progress_show(void *context, uint64_t done_bytes, uint64_t total_bytes);

#endif
