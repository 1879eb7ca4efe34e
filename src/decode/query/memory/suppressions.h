#ifndef DECODE_QUERY_MEMORY_SUPPRESSIONS_H
#define DECODE_QUERY_MEMORY_SUPPRESSIONS_H

#include "decode/profile/memory/heapshots.h"
#include "decode/query/query.h"

/*
 * Adds "suppressions", with all that hid anything whatever the limit, and their sums. `rows` are
 * of struct suppression_row.
 */
void suppressions_add(struct query *query, const struct heapshot_row *shot,
                      const struct array *rows, cJSON *object);

#endif
