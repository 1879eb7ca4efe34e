#include "decode/symbols/ranges.h"

#include "common/macros.h"

void ranges_add(struct array *ranges, uint64_t start, uint64_t end, uint64_t value, uint64_t rank)
{
    /* The linker leaves code that it discarded at address 0. */
    if (start && start < end)
        array_append(ranges, sizeof(struct range), &(struct range){start, end, value, rank, 0}, 1);
}

bool ranges_add_entry(struct array *ranges, Dwarf_Die *die, uint64_t value)
{
    size_t before = ranges->count;
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        ranges_add(ranges, start, end, value, 0);
    return ranges->count > before;
}

static int by_start(const void *first, const void *second)
{
    const struct range *a = first;
    const struct range *b = second;
    if (a->start != b->start)
        return COMPARE(a->start, b->start);
    return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(b->value, a->value);
}

void ranges_sort(struct array *ranges)
{
    array_sort(ranges, sizeof(struct range), by_start);
    uint64_t reach = 0;
    ARRAY_EACH (ranges, struct range, range)
        range->reach = reach = MAX(range->end, reach);
}

const struct range *ranges_find(const struct array *ranges, uint64_t address)
{
    const struct range *rows = ranges->items;
    size_t low = ARRAY_COUNT_UP_TO(ranges, struct range, start, address);
    while (low-- > 0 && rows[low].reach > address) {
        if (address < rows[low].end)
            return &rows[low];
    }
    return NULL;
}
