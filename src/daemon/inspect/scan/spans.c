#include "daemon/inspect/scan/spans.h"

#include "common/macros.h"

bool spans_add(struct array *spans, uint64_t start, uint64_t end)
{
    return start >= end || array_append(spans, sizeof(struct span), &(struct span){start, end}, 1);
}

static int by_start(const void *first, const void *second)
{
    return COMPARE(((const struct span *)first)->start, ((const struct span *)second)->start);
}

void spans_sort(struct array *spans)
{
    array_sort(spans, sizeof(struct span), by_start);
    struct span *items = spans->items;
    size_t count = 0;
    for (size_t i = 0; i < spans->count; i++) {
        if (count && items[i].start <= items[count - 1].end)
            items[count - 1].end = MAX(items[count - 1].end, items[i].end);
        else
            items[count++] = items[i];
    }
    spans->count = count;
}

size_t spans_from(const struct array *spans, uint64_t address)
{
    return ARRAY_COUNT_UP_TO(spans, struct span, end, address);
}

bool spans_have(const struct array *spans, uint64_t address)
{
    size_t index = spans_from(spans, address);
    return index < spans->count && ARRAY_AT(spans, struct span, index)->start <= address;
}
