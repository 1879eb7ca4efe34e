/* Picks the samples in which a text occurs, in any case: in their type, or anywhere in the stack.
 */
#ifndef DECODE_QUERY_WATCH_FILTER_H
#define DECODE_QUERY_WATCH_FILTER_H

#include "decode/query/metrics.h"
#include "decode/query/query.h"

struct filter {
    const struct query *query;
    const char *text;
    bool *stacks; /* by id; NULL without a text */
};

/* Reads the parameter "filter". Without one, everything passes. */
void filter_init(struct filter *filter, struct query *query);
void filter_deinit(struct filter *filter);

bool filter_passes(const struct filter *filter, const struct sample *sample);
bool filter_passes_text(const struct filter *filter, const char *text);
/* By its function, or by the last part of its file's name or else its module. */
bool filter_passes_frame(const struct filter *filter, const struct frame_name *frame);

#endif
