/* Whether a metric has figures in a profile. Where it has none, its source's zeros mean nothing. */
#ifndef DECODE_QUERY_KNOWN_H
#define DECODE_QUERY_KNOWN_H

#include "decode/query/metrics.h"

/* How to get the figures, worded for a message; NULL if they are there. */
const char *metric_remedy(const struct profile *profile, struct metric_choice metric);

static inline bool metric_is_known(const struct profile *profile, struct metric_choice metric)
{
    return !metric_remedy(profile, metric);
}

#endif
