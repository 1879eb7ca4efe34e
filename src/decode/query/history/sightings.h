/* Who refers to some objects, each in the last heapshot that it was in. */
#ifndef DECODE_QUERY_HISTORY_SIGHTINGS_H
#define DECODE_QUERY_HISTORY_SIGHTINGS_H

#include "decode/query/query.h"

/* All zeros if the object was in no heapshot. */
struct sighting {
    uint64_t address, time_ns;
};

/* There is a sighting for each of `objects`. Adds "referrers" to each: null without a graph. */
int sightings_add_referrers(const struct query *query, const struct sighting *sightings,
                            cJSON *objects, struct error *error);

#endif
