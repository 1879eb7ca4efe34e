/* Finds the modules whose frames a diff cannot match, since offsets mean nothing in another build.
 */
#ifndef DECODE_QUERY_MEMORY_UNMATCHED_H
#define DECODE_QUERY_MEMORY_UNMATCHED_H

#include "decode/query/memory/shot.h"
#include "decode/query/query.h"

/* Adds to `list` the name of each such module that is in a stack of `shot`, unless it is there. */
void unmatched_list(struct query *query, const struct shot *shot, const struct profile *other,
                    cJSON *list);

#endif
