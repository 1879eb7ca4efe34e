/* Picks the samples in which a text occurs, in any case: in their type, or anywhere in the stack.
 */
#ifndef DECODE_QUERY_SIEVE_H
#define DECODE_QUERY_SIEVE_H

#include "decode/query/metrics.h"
#include "decode/query/query.h"

struct sieve {
    const struct query *query;
    const char *text;
    bool *stacks; /* by id; NULL without a text */
};

/* Reads the parameter "filter". Without one, everything passes. */
void sieve_init(struct sieve *sieve, struct query *query);
void sieve_deinit(struct sieve *sieve);

bool sieve_passes(const struct sieve *sieve, const struct sample *sample);
bool sieve_passes_text(const struct sieve *sieve, const char *text);
/* By its function, or by the last part of its file's name or else its module. */
bool sieve_passes_frame(const struct sieve *sieve, const struct frame_name *frame);

#endif
