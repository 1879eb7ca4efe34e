#include "common/unwind/code_ranges.h"

static void take(void *ranges, const struct maps_entry *entry)
{
    struct code_range range = {entry->unlisted_start, entry->end, entry->inode,
                               entry->offset + (entry->unlisted_start - entry->start),
                               entry->inode && !entry->deleted};
    if (entry->executable)
        array_append(ranges, sizeof range, &range, 1);
}

void code_ranges_read(struct array *ranges, const char *path, struct maps_buffer *buffer)
{
    size_t old_count = ranges->count;
    if (maps_read(path, buffer, take, ranges) == 0)
        array_remove(ranges, sizeof(struct code_range), 0, old_count);
    else
        ranges->count = old_count;
}

const struct code_range *code_ranges_find(const struct array *ranges, uint64_t address)
{
    size_t count = ARRAY_COUNT_UP_TO(ranges, struct code_range, start, address);
    const struct code_range *range = count ? ARRAY_AT(ranges, struct code_range, count - 1) : NULL;
    return range && address < range->end ? range : NULL;
}

uint64_t code_ranges_original(const struct array *ranges, uint64_t address,
                              bool (*is_in_module)(void *context, uint64_t address), void *context)
{
    const struct code_range *range = code_ranges_find(ranges, address);
    if (!range || !range->inode)
        return 0;
    uint64_t offset = range->offset + (address - range->start);
    ARRAY_EACH (ranges, const struct code_range, other) {
        uint64_t same = other->start + (offset - other->offset);
        if (other->inode == range->inode && offset - other->offset < other->end - other->start &&
            is_in_module(context, same))
            return same;
    }
    return 0;
}
