/* What refers to a heapshot's groups: other types or callers, and kinds of root. */
#ifndef DECODE_QUERY_MEMORY_REFERRERS_H
#define DECODE_QUERY_MEMORY_REFERRERS_H

#include "decode/query/memory/heapshots.h"

/* Rows are struct heapshot_link, with `to` as the key of whatever is referred to. */
void referrers_sort(struct query *query, const struct heapshot_row *shot, struct array *links);
/* Adds "referrers" for one such key, from sorted links. */
void referrers_add(const struct query *query, const struct heapshot_row *shot,
                   const struct array *links, uint64_t to, cJSON *object);

/* Adds them to each item of `list`, which was made from `groups`. */
void referrers_add_to_list(const struct groups *groups, const struct heapshot_row *shot,
                           cJSON *list);

#endif
