/* Heapshots as sources of metrics. */
#ifndef DECODE_QUERY_MEMORY_HEAPSHOTS_H
#define DECODE_QUERY_MEMORY_HEAPSHOTS_H

#include "decode/profile/memory/heapshots.h"
#include "decode/query/groups.h"

enum {
    HEAPSHOT_COUNT,
    HEAPSHOT_BYTES,
    HEAPSHOT_RETAINED_BYTES,
    HEAPSHOT_UNREACHABLE_BYTES,
    HEAPSHOT_UNREACHABLE_COUNT,
    HEAPSHOT_DIRECT_BYTES,
    HEAPSHOT_DIRECT_COUNT,
};

/* Its subject is a heapshot's id. */
extern const struct metric_source heapshot_source;

struct sample heapshot_sample(const struct profile *profile, const struct heapshot_group *group,
                              enum grouping grouping);
/* Adds the group's type in a managed heapshot, and else its caller. */
void heapshot_add_identity(const struct query *query, const struct heapshot_row *shot,
                           const struct heapshot_group *group, cJSON *object);

#endif
