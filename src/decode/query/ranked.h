/* Rows of some table, put in order by falling weight and then by name. */
#ifndef DECODE_QUERY_RANKED_H
#define DECODE_QUERY_RANKED_H

#include "decode/query/query.h"

struct ranked {
    uint64_t weight;
    const char *name;
    const void *row;
};

void ranked_add(struct query *query, struct array *list, struct ranked item);
/* Sorts the list, and cuts it to `limit`. */
void ranked_sort(struct array *list, size_t limit);

#endif
