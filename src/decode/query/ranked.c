#include "decode/query/ranked.h"

#include <string.h>

void ranked_add(struct query *query, struct array *list, struct ranked item)
{
    query->out_of_memory |= !array_append(list, sizeof item, &item, 1);
}

static int by_rank(const void *first, const void *second)
{
    const struct ranked *a = first;
    const struct ranked *b = second;
    int order = a->weight != b->weight ? COMPARE(b->weight, a->weight) : strcmp(a->name, b->name);
    return order ? order : COMPARE((uintptr_t)a->row, (uintptr_t)b->row);
}

void ranked_sort(struct array *list, size_t limit)
{
    array_sort(list, sizeof(struct ranked), by_rank);
    list->count = MIN(list->count, limit);
}
