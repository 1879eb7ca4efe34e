#include "decode/mlpd/spans.h"

#include "common/macros.h"

#include <stdlib.h>

static int by_start(const void *first, const void *second)
{
    const struct span *a = first;
    const struct span *b = second;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->size, b->size);
}

const struct span *spans_find(struct spans *spans, uint64_t address)
{
    const struct span *items = spans->items.items;
    /* New spans are searched one by one, until there are enough of them to pay for sorting. */
    size_t unsorted = spans->items.count - spans->sorted;
    if (unsorted * unsorted > 16 * spans->sorted) {
        qsort(spans->items.items, spans->items.count, sizeof *items, by_start);
        spans->sorted = spans->items.count;
    }
    size_t low = 0;
    for (size_t high = spans->sorted; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct span *found = low ? &items[low - 1] : NULL;
    for (size_t i = spans->sorted; i < spans->items.count; i++) {
        if (items[i].start <= address && (!found || items[i].start >= found->start))
            found = &items[i];
    }
    return found && address - found->start < found->size ? found : NULL;
}
