#ifndef DECODE_QUERY_WHY_H
#define DECODE_QUERY_WHY_H

#include "decode/query/heapshots.h"

/* Adds "referrers" for one object of a graph from heapshots_unpack; see graph_find. */
void why_add_referrers(struct query *query, const struct heapshot_row *shot,
                       const struct graph *graph, uint32_t object, cJSON *out);

#endif
