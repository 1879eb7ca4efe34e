#include "decode/mlpd/spans.h"

#include "common/macros.h"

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
        array_sort(&spans->items, sizeof *items, by_start);
        spans->sorted = spans->items.count;
    }
    const struct array sorted = {spans->items.items, .count = spans->sorted};
    size_t low = ARRAY_COUNT_UP_TO(&sorted, struct span, start, address);
    const struct span *found = low ? &items[low - 1] : NULL;
    for (size_t i = spans->sorted; i < spans->items.count; i++) {
        if (items[i].start <= address && (!found || items[i].start >= found->start))
            found = &items[i];
    }
    return found && address - found->start < found->size ? found : NULL;
}
